// The error that a sample's variance cannot show: that of values which it seldom or never took.
#pragma once
#include <optional>

#include "hastings/diagnostics/trace.hpp"

namespace hastings {

/// The value that most draws have, if there is one. An event has one, weighted or not.
std::optional<double> usual_value(const Trace& trace);

/// The standard error of the probability of an event that `ess` independent draws all missed.
double unseen_share(double ess);

/// What to add in quadrature to the error of a mean, where most draws have the `usual` value.
/// `own_ess` is the effective size that the trace itself shows, and `run_ess` that of its run.
double unseen_error(const Trace& trace, double usual, double own_ess, double run_ess);

}  // namespace hastings
