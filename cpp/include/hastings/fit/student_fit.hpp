#pragma once
#include "hastings/linear/shape.hpp"

namespace hastings {

/// A t law, improved step by step as draws come in.
struct StudentFit {
  Ellipsoid ellipsoid;
  double degrees;

  explicit StudentFit(Ellipsoid first);

  /// Moves towards the points as far as they can be trusted. They come chain after chain.
  void update(const Matrix& points);

  StudentFit() = default;  ///< To be read into.
  void persist(Archive& archive) { archive(ellipsoid, degrees); }
};

}  // namespace hastings
