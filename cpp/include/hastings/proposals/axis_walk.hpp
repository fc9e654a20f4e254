#pragma once
#include "hastings/proposals/proposal.hpp"

namespace hastings {

/// A step of about `scale`, either way along one axis.
struct AxisWalk {
  Index axis = 0;
  double scale = 1;

  Real propose(ConstCoordinates x, Coordinates y, Pack pack) const {
    std::ranges::copy(x, y.begin());
    const Real length = scale * exp(log_spread * pack.random.normal());
    y[axis] += with_random_sign(length, pack.random.bits());
    return 0.0;
  }

  /// Lengths are log-normal: few are too short to matter, and some suit a tail or a narrow place.
  static constexpr double log_spread = 0.7;
};

}  // namespace hastings
