#pragma once

#include "hastings/transforms/bijector.hpp"

namespace hastings {

/// A Gaussian approximation to the target near one point.
struct Peak {
  Warp warp;
  Ellipsoid ellipsoid;  ///< In warped coordinates.
  double log_mass = -infinity;
  bool summit = false;  ///< The point is a local maximum.

  Vector point() const { return warp.closed(ellipsoid.centre); }

  void persist(Archive& archive) { archive(warp, ellipsoid, log_mass, summit); }
};

}  // namespace hastings
