#pragma once

#include "hastings/linear/shape.hpp"
#include "hastings/simd/lanes.hpp"

namespace hastings {

/// Calls `consume(i, row i of matrix times x)` for every row, in all lanes. Rows go four at a
/// time, which hides the latency of the sums. If `lower`, the upper triangle must be zero.
template <class Consume>
void for_each_row_product(const RowMatrix& matrix, ConstCoordinates x, bool lower,
                          Consume&& consume) {
  const Index rows = matrix.rows(), cols = matrix.cols();
  Index i = 0;
  for (; i + 4 <= rows; i += 4) {
    const double* row = matrix.data() + i * cols;
    Real a(0.0), b(0.0), c(0.0), d(0.0);
    for (Index j = 0, end = lower ? i + 4 : cols; j < end; ++j) {
      a = fma(Real(row[j]), x[j], a);
      b = fma(Real(row[cols + j]), x[j], b);
      c = fma(Real(row[2 * cols + j]), x[j], c);
      d = fma(Real(row[3 * cols + j]), x[j], d);
    }
    consume(i, a);
    consume(i + 1, b);
    consume(i + 2, c);
    consume(i + 3, d);
  }
  for (; i < rows; ++i) {
    Real sum(0.0);
    for (Index j = 0, end = lower ? i + 1 : cols; j < end; ++j) {
      sum = fma(Real(matrix(i, j)), x[j], sum);
    }
    consume(i, sum);
  }
}

/// Calls `consume(i, (shape z)[i])` for each coordinate, in all lanes.
template <class Consume>
void for_each_product(const Shape& shape, ConstCoordinates z, Consume&& consume) {
  if (!shape.is_diagonal()) return for_each_row_product(shape.lower(), z, true, consume);
  const double* scales = shape.pivots().data();
  for (Index i = 0; i < std::ssize(z); ++i) consume(i, z[i] * scales[i]);
}

}  // namespace hastings
