#include "hastings/targets/precision.hpp"

#include <unordered_map>

namespace hastings {

SparseRows precision_of(const Shape& shape) {
  SparseRows rows;
  const Matrix dense =
      shape.is_diagonal() ? Matrix() : gram(Matrix(shape.inverse().dense().transpose()));
  for (Index i = 0; i < shape.dim(); ++i) {
    if (shape.is_diagonal()) rows.add(i, 1 / square(shape.pivots()[i]));
    for (Index j = 0; j < dense.cols(); ++j) {
      if (std::abs(dense(j, i)) > 1e-14 * std::sqrt(dense(i, i) * dense(j, j)))
        rows.add(j, dense(j, i));
    }
    rows.end_row();
  }
  return rows;
}

BlockLaw block_law(const SparseRows& precision, const Block& block) {
  const Index size = std::ssize(block);
  std::unordered_map<Index, Index> places;
  for (Index k = 0; k < size; ++k) places[block[k]] = k;
  SparseRows outside;
  Vector diagonal(size);
  Matrix inside;
  for (Index k = 0; k < size; ++k) {
    for (const auto& [column, value] : precision[block[k]]) {
      const auto place = places.find(column);
      if (place == places.end()) {
        outside.add(column, value);
      } else if (place->second == k) {
        diagonal[k] = value;
      } else {
        if (inside.size() == 0) inside.setZero(size, size);
        inside(k, place->second) = value;
      }
    }
    outside.end_row();
  }
  if (inside.size() == 0) return {outside, Shape::diagonal(diagonal.cwiseSqrt().cwiseInverse())};
  inside.diagonal() = diagonal;
  const Matrix root = invert_lower(cholesky(inside)).transpose();
  return {outside, Shape::triangular(triangulate(root)), gram(root)};
}

}  // namespace hastings
