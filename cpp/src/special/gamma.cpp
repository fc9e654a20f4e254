#include "hastings/special/gamma.hpp"

#include <numbers>

namespace hastings::special {
namespace {

using std::numbers::pi;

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
  if (x == 0) return std::copysign(infinity, -x);
  if (x < 0) {
    const double fraction = x - std::round(x);
    if (fraction == 0 || std::isinf(x)) return not_a_number;
    return digamma(1 - x) - pi / std::tan(pi * fraction);
  }
  double shift = 0;
  for (; x < digamma_start; ++x) shift += 1 / x;
  return std::log(x) - 0.5 / x - shift - digamma_series(x);
}

double log_rising(double x, double step) {
  // From here up, three terms of Stirling's series give its change to rounding.
  constexpr double start = 100;
  double total = 0;
  for (; x < start; ++x) total -= std::log1p(step / x);
  const double growth = std::log1p(step / x);
  const auto change = [&](double power) {
    return std::expm1(-power * growth) / std::pow(x, power);
  };
  return total + (x - 0.5) * growth + step * (std::log(x + step) - 1) + change(1) / 12 -
         change(3) / 360 + change(5) / 1260;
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
