#pragma once
#include "hastings/diagnostics/mixing.hpp"

namespace hastings {

struct Estimate {
  double value = not_a_number;
  double error = not_a_number;  ///< The Monte Carlo standard error.
  double standard_deviation = not_a_number;
};

/// Where most draws have one value, as for an event, the error allows for others that the chains
/// seldom or never met, and is never zero. Such draws say little of their own autocorrelation, so
/// give `run_ess`, the least effective size of any quantity in their run, if it is known.
Estimate estimate_mean(const Trace& trace, double run_ess = infinity);

/// The Pareto shape of the heavier tail: moments of order 1 / k and above do not exist, so an
/// error bar means nothing past 1/2. Zero for tails that hold too few distinct values to fit.
double tail_shape(const Trace& trace);

}  // namespace hastings
