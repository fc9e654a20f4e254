#pragma once

#include "hastings/proposals/warp.hpp"

namespace hastings {

/// Above this many coordinates only their scales are learned, not their correlations.
inline constexpr Index dense_limit = 256;

/// A Gaussian approximation to the target near one point.
struct Peak {
  Warp warp;
  Ellipsoid ellipsoid;  ///< In warped coordinates.
  double log_mass = -infinity;
  bool summit = false;  ///< The point is a local maximum.

  Vector point() const { return warp.closed(ellipsoid.centre); }
};

}  // namespace hastings
