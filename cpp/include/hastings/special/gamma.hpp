// The gamma function, and the pieces of it from which densities can be put together without
// cancellation at large shapes and counts (Loader, 2000). `T` is a number or a pack.
#pragma once
#include "hastings/base/basics.hpp"

namespace hastings::special {

inline constexpr double log_root_two_pi = 0.9189385332046728;

/// From here up, `stirling_series` is right to rounding.
inline constexpr double stirling_start = 8;

/// log Gamma(x) - (x - 1/2) log x + x - log sqrt(2 pi), given 1 / x.
template <class T>
[[gnu::always_inline]] inline T stirling_series(T inverse) {
  return inverse * polynomial(inverse * inverse, 1. / 12, -1. / 360, 1. / 1260, -1. / 1680,
                              1. / 1188, -691. / 360360, 1. / 156);
}

inline constexpr double log1p_remainder_reach = 0.25;

/// log(1 + x) - x, for |x| up to `log1p_remainder_reach`.
template <class T>
[[gnu::always_inline]] inline T log1p_remainder(T x) {
  const T s = x / (2.0 + x), t = s * s;  // log(1 + x) is 2 artanh s.
  return s * (t * polynomial(t, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17,
                             2. / 19) -
              x);
}

/// log |Gamma(x)|. Unlike std::lgamma it writes to no global, so threads may share it.
double log_gamma(double x);

double digamma(double x);

/// log Gamma(x + step) - log Gamma(x), with all its digits however small the step.
double log_rising(double x, double step);

/// k log k - k - log k!, the log probability that a Poisson count equals its mean k, for real k.
double log_poisson_peak(double k);

/// Its derivative.
double log_poisson_peak_slope(double k);

/// k log(m / k) - (m - k), by which the log probability of k falls short of that at the mean m.
double poisson_shortfall(double k, double excess_of_mean, double log_mean);

}  // namespace hastings::special
