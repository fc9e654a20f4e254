// The scaling of random walks (Roberts, Gelman and Gilks, 1997).
#pragma once
#include "hastings/special/quantiles.hpp"

namespace hastings {

/// The best step on a standard normal target.
inline double optimal_scale(Index dim) { return 2.38 / std::sqrt(double(dim)); }

/// The best acceptance rate on the line for two-humped increments (Yang and Rodriguez, 2013).
inline constexpr double bactrian_rate = 0.30;

/// The Metropolis acceptance rate at which a walk travels furthest. It falls from its value on
/// the line, which depends on the increments, to 0.234.
inline double optimal_rate(Index dim, double on_the_line = 0.44) {
  return 0.234 + (on_the_line - 0.234) / double(dim);
}

/// What to multiply a walk's scale by to turn `rate` into `target`. The rate is about
/// 2 Phi(-c scale), so one step goes most of the way.
inline double scale_correction(double rate, double target) {
  const double factor = special::normal_quantile(target / 2) /
                        special::normal_quantile(std::clamp(rate, 1e-6, 0.97) / 2);
  return std::clamp(std::min(factor, 4 * rate / target), 0.05, 10.0);
}

}  // namespace hastings
