#pragma once
#include "hastings/density/evaluate.hpp"
#include "hastings/linear/shape.hpp"
#include "hastings/random/xoshiro.hpp"

namespace hastings {

/// A log scale, and the directions that it scales. Stretching those by exp(t) while it rises by t
/// takes x to x + expm1(t) (P (x - centre) + offset) + t drift, where P is a projection.
struct Neck {
  Vector centre, offset, drift;
  RowMatrix projection;  ///< Transposed.
  RowMatrix
      free;  ///< In each row, a width of the bulk in a direction that the neck does not narrow.
  double rank;

  void persist(Archive& archive) { archive(centre, offset, drift, projection, free, rank); }
};

/// The gradient at each column.
using Gradients = std::function<Matrix(const Matrix&)>;

/// Finds a target's necks, in whichever directions they lie, though no chain has been in a neck.
///
/// Far down a neck and off its axis, the term that makes it outweighs all others. A dilation leaves
/// that term as it is, so its velocity is orthogonal to the gradient at every such point, and least
/// squares finds it. `bulk` is where the draws are. The target is
/// evaluated further out only while it falls faster than a Gaussian. Without `gradients`, it
/// uses differences.
std::vector<Neck> find_necks(const Ellipsoid& bulk, const Evaluate& evaluate,
                             const Gradients& gradients, ScalarRandom& random);

/// The operations that it takes to try one, given those of a gradient.
double cost_to_find_neck(Index dim, double gradient_cost);

}  // namespace hastings
