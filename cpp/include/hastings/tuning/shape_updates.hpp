#pragma once

#include "hastings/linear/shape.hpp"

namespace hastings {

/// After warm-up, every scale stays within this factor of its value when warm-up ended.
inline constexpr double guard_range = 1000;

/// The shape `gain` of the way from `present` to `wanted`, with every axis within a fixed factor
/// of `anchor`. This is how a shape moves once warm-up is over.
Shape guarded_shape(const Shape& present, const Shape& wanted, const Shape& anchor, double gain);

/// The factor S' with S' S'^T = S (I + weight u u^T / |u|^2) S^T, where `step` is S u.
Shape robust_update(const Shape& shape, const Vector& step, double weight);

/// The shape whose covariance is the mean of theirs.
Shape mean_shape(const std::vector<Shape>& shapes);

}  // namespace hastings
