#include "hastings/graph/special.hpp"

#include <numbers>

#include "hastings/basics.hpp"

namespace hastings::graph {

using std::numbers::pi;

double digamma(double x) {
  if (x == 0) return std::copysign(infinity, -x);
  if (x < 0) {
    const double fraction = x - std::round(x);
    if (fraction == 0 || std::isinf(x)) return not_a_number;
    return digamma(1 - x) - pi / std::tan(pi * fraction);
  }
  double shift = 0;
  for (; x < 12; ++x) shift += 1 / x;
  const double t = 1 / (x * x);
  return std::log(x) - 0.5 / x - shift -
         t * polynomial(t, 1. / 12, -1. / 120, 1. / 252, -1. / 240, 1. / 132, -691. / 32760);
}

double log_ndtr(double x) {
  const double z = x / std::numbers::sqrt2;
  if (x > 0) return std::log1p(-0.5 * std::erfc(z));
  if (x > -35) return std::log(0.5 * std::erfc(-z));
  // The asymptotic series of Mills' ratio.
  return -z * z - std::log(-x) - 0.5 * std::log(2 * pi) +
         std::log(polynomial(1 / (x * x), 1, -1, 3, -15, 105, -945));
}

double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

double floored_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double whole = std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
  return whole == 0 ? std::copysign(0.0, a / b) : whole;
}

}  // namespace hastings::graph
