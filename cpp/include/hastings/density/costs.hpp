#pragma once
#include "hastings/base/basics.hpp"

namespace hastings {

/// The counted costs of a target. Kernels are chosen by these and never by the clock, so that a
/// seed repeats a run.
struct Costs {
  bool has_gradient = false;
  double gradient = 2.5;    ///< Of a value with its gradient, in plain values.
  double value = infinity;  ///< Roughly, in arithmetic operations. Unknown counts as dear.

  /// About that of a call to an interpreter.
  static constexpr double unknown_value = 1e5;
  double known_value() const { return value < infinity ? value : unknown_value; }
};

}  // namespace hastings
