#pragma once

#include "hastings/transforms/bijector.hpp"

namespace hastings {

/// A region with this much less log mass than another may be given up. That is two parts in a
/// billion, which leaves room for a poor estimate.
inline constexpr double negligible_nats = 20;

/// A Gaussian approximation to the target near one point.
struct Peak {
  Bijector bijector;
  Ellipsoid ellipsoid;  ///< In unconstrained coordinates.
  double log_mass = -infinity;
  bool summit = false;  ///< The point is a local maximum.

  Vector point() const { return bijector.constrained(ellipsoid.centre); }

  void persist(Archive& archive) { archive(bijector, ellipsoid, log_mass, summit); }
};

}  // namespace hastings
