#pragma once
#include "hastings/diagnostics/mixing.hpp"

namespace hastings {

struct Estimate {
  double value = not_a_number;
  double error = not_a_number;  ///< The Monte Carlo standard error.
  double standard_deviation = not_a_number;
};

Estimate estimate_mean(const Trace& trace);

/// The Pareto shape of the heavier tail: moments of order 1 / k and above do not exist, so an
/// error bar means nothing past 1/2. Zero for tails that hold too few distinct values to fit.
double tail_shape(const Trace& trace);

}  // namespace hastings
