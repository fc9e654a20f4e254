#pragma once
#include "hastings/adaptation/survey.hpp"

namespace hastings {

/// The warp, centre, spread and tail weight of a block, refitted to pooled draws.
class Geometry {
 public:
  Geometry(const Space& space, const Block& block, const Peak& peak);

  Index dim() const { return std::ssize(block_); }

  /// Returns the draws it used, in warped coordinates, or nothing if they were too few.
  std::optional<Matrix> refit(const Epoch& epoch);

  Warp warp;
  Ellipsoid ellipsoid;
  double degrees;

 private:
  /// Transforms only the coordinates that it makes more Gaussian. Far from its bounds a
  /// coordinate gains nothing, and a transformation would bend the ridges that it is part of.
  void choose_warp(const Matrix& points);

  Block block_;
  Space own_space_;  ///< The block's bounds, with its coordinates numbered from 0.
};

}  // namespace hastings
