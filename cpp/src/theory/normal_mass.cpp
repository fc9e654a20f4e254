#include "hastings/theory/normal_mass.hpp"

#include <numbers>

#include "hastings/base/basics.hpp"

namespace hastings::theory {
namespace {

/// log P(Z > z). Before erfc underflows, its asymptotic series is accurate to 1e-12.
double log_tail(double z) {
  if (z < 35) return std::log(0.5 * std::erfc(z / std::numbers::sqrt2));
  const double series = polynomial(1 / (z * z), 1, -1, 3, -15, 105);
  return -0.5 * z * z + std::log(series / (z * std::sqrt(2 * std::numbers::pi)));
}

}  // namespace

double log_normal_mass(double low, double high) {
  if (high < -low) return log_normal_mass(-high, -low);
  if (high - low < 1e-6)
    return std::log(high - low) - 0.125 * square(low + high) - 0.5 * std::log(2 * std::numbers::pi);
  const double from_low = log_tail(low);
  return from_low + std::log(-std::expm1(log_tail(high) - from_low));
}

}  // namespace hastings::theory
