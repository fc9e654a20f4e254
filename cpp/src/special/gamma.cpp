#include "hastings/special/gamma.hpp"

#include <unsupported/Eigen/SpecialFunctions>

namespace hastings::special {
namespace {

/// From here up, the asymptotic series of the digamma function is right to rounding.
constexpr double digamma_start = 12;

/// log x - 1 / (2 x) - digamma(x).
double digamma_series(double x) {
  const double t = 1 / (x * x);
  return t * polynomial(t, 1. / 12, -1. / 120, 1. / 252, -1. / 240, 1. / 132, -691. / 32760);
}

}  // namespace

double log_gamma(double x) {
  int sign;
  return lgamma_r(x, &sign);
}

double digamma(double x) {
  return x == 0 ? std::copysign(infinity, -x) : Eigen::numext::digamma(x);
}

double log_rising(double x, double step) {
  constexpr double tiny_step = 1e-5;  // Below it the midpoint's slope beats a difference.
  double excess = 0, total = 0;       // Of the product of the 1 + step / x, over 1.
  if (x < 1) total = -std::log1p(step / x++);
  for (; x < digamma_start; ++x) excess += step / x * (1 + excess);
  const double series = step < tiny_step ? -step * digamma_series(x + step / 2)
                                         : stirling_series(1 / (x + step)) - stirling_series(1 / x);
  return total - std::log1p(excess) + (x - 0.5) * std::log1p(step / x) +
         step * (std::log(x + step) - 1) + series;
}

double log_poisson_peak(double k) {
  if (k >= stirling_start) return -0.5 * std::log(k) - log_root_two_pi - stirling_series(1 / k);
  return k == 0 ? 0 : k * std::log(k) - k - log_gamma(k + 1);
}

double log_poisson_peak_slope(double k) {
  return k < digamma_start ? std::log(k) - digamma(k + 1) : digamma_series(k) - 0.5 / k;
}

double poisson_shortfall(double k, double excess_of_mean, double log_mean) {
  if (std::abs(excess_of_mean) < log1p_remainder_reach * k)
    return k * log1p_remainder(excess_of_mean / k);
  return k * (log_mean - std::log(k)) - excess_of_mean;
}

}  // namespace hastings::special
