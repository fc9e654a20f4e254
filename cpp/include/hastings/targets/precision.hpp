#pragma once
#include "hastings/base/space.hpp"
#include "hastings/linear/shape.hpp"
#include "hastings/linear/sparse_rows.hpp"

namespace hastings {

/// The inverse of a covariance, without the entries that are only rounding error.
SparseRows precision_of(const Shape& shape);

/// The law of a block of a Gaussian given the rest: N(mean - C (outside (x - mean)), C).
struct BlockLaw {
  SparseRows outside;    ///< The block's rows of the precision, without the block's own columns.
  Shape shape;           ///< Of C.
  RowMatrix covariance;  ///< C, unless it is diagonal.
};

BlockLaw block_law(const SparseRows& precision, const Block& block);

}  // namespace hastings
