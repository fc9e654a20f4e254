#pragma once
#include <array>

#include "hastings/linear/matrix.hpp"
#include "hastings/simd/lanes.hpp"

namespace hastings {

/// Where a matrix may differ from zero.
enum class Filled { all, lower, upper };

/// The sums for `Width` adjacent columns stay in registers while the rows go by.
template <int Width>
void add_column_block(const double* row, Index stride, ConstCoordinates x, Real* out) {
  std::array<Real, Width> sums;
#pragma GCC unroll 8
  for (int j = 0; j < Width; ++j) sums[j] = out[j];
  for (const Real value : x) {
#pragma GCC unroll 8
    for (int j = 0; j < Width; ++j) sums[j] = fma(Real(row[j]), value, sums[j]);
    row += stride;
  }
#pragma GCC unroll 8
  for (int j = 0; j < Width; ++j) out[j] = sums[j];
}

/// out += matrix' x in all lanes, using the rows from `first_row` on, one for each entry of x.
inline void add_transposed_product(const RowMatrix& matrix, ConstCoordinates x, Coordinates out,
                                   Filled filled = Filled::all, Index first_row = 0) {
  const Index cols = matrix.cols();
  for (Index j = 0, width; j < cols; j += width) {
    width = Index(std::bit_floor(size_t(std::min<Index>(cols - j, 8))));
    const Index begin = filled == Filled::lower ? j : 0;
    const Index end = filled == Filled::upper ? j + width : std::ssize(x);
    const auto add = width == 8   ? add_column_block<8>
                     : width == 4 ? add_column_block<4>
                     : width == 2 ? add_column_block<2>
                                  : add_column_block<1>;
    add(&matrix(first_row + begin, j), cols, x.subspan(begin, end - begin), &out[j]);
  }
}

}  // namespace hastings
