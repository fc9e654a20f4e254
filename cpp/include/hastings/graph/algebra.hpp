// Routines of linear algebra. Matrices are stored by rows.
#pragma once
#include "hastings/graph/arrays.hpp"

namespace hastings::graph {

/// Writes `height` rows of a table with `width` columns, or of its transpose, times the `length`
/// elements of `x`. The sums stay in registers. Those of a transpose go on from `out`.
template <bool transposed, Index height>
void multiply_rows(const double* table, Index width, const Real* x, Index length, Real* out) {
  const Index down = transposed ? 1 : width, across = transposed ? width : 1;
  std::array<Real, height> sums;
#pragma GCC unroll 16
  for (Index i = 0; i < height; ++i) sums[i] = transposed ? out[i] : Real(0.0);
  for (Index j = 0; j < length; ++j, table += across) {
#pragma GCC unroll 16
    for (Index i = 0; i < height; ++i) sums[i] = fma(Real(table[i * down]), x[j], sums[i]);
  }
#pragma GCC unroll 16
  for (Index i = 0; i < height; ++i) out[i] = sums[i];
}

/// Rows go eight at a time. The last are shared out evenly, as a low block waits on its own sums.
template <bool transposed>
void multiply_table(const double* table, Index width, Index rows, const Real* x, Index length,
                    Real* out) {
  static constexpr auto blocks = []<Index... k>(std::integer_sequence<Index, k...>) {
    return std::array{&multiply_rows<transposed, k + 1>...};
  }(std::make_integer_sequence<Index, 9>());
  for (Index height = 0; rows > 0; rows -= height, out += height) {
    height = rows <= 9 ? rows : rows < 16 ? rows / 2 : 8;
    blocks[height - 1](table, width, x, length, out);
    table += transposed ? height : height * width;
  }
}

/// A table with `extent[0]` columns, times a vector.
inline void matvec(const Step& step, const Frame& frame, Index count) {
  const Index width = step.extent[0];
  multiply_table<false>(frame.table(step.in[0], width), width, count, frame.packs(step.in[1]),
                        width, frame.packs(step.out));
}

/// The transpose of such a table, times a vector.
inline void vecmat(const Step& step, const Frame& frame, Index count) {
  const Index width = step.extent[0];
  multiply_table<true>(frame.table(step.in[0], width), width, width, frame.packs(step.in[1]), count,
                       totals(step, frame));
}

inline void matmul(const Step& step, const Frame& frame, Index) {
  const auto [rows, inner, columns] = step.extent;
  Real* out = frame.packs(step.out);
  std::fill_n(out, Index(rows) * columns, Real(0.0));
  for (Index i = 0; i < rows; ++i, out += columns) {
    for (Index k = 0; k < inner; ++k) {
      const Real left = frame.at(step.in[0], i * inner + k);
      for (Index j = 0; j < columns; ++j) out[j] += left * frame.at(step.in[1], k * columns + j);
    }
  }
}

/// Reads the lower triangle. Where the matrix is not positive definite, a pivot is 0 or NaN.
inline void cholesky(const Step& step, const Frame& frame, Index) {
  const Index n = step.extent[0];
  const Real* a = frame.packs(step.in[0]);
  Real* lower = frame.packs(step.out);
  for (Index j = 0; j < n; ++j) {
    Real inverse(0.0);
    for (Index i = j; i < n; ++i) {
      const Real *first = lower + i * n, *second = lower + j * n;
      const Real rest = a[i * n + j] - total_of(j, [&] { return *first++ * *second++; });
      lower[j * n + i] = 0.0;
      lower[i * n + j] = i == j ? sqrt(rest) : rest * inverse;
      if (i == j) inverse = 1.0 / lower[j * n + j];
    }
  }
}

inline void subtract_multiple(Real* row, Real factor, const Real* other, Index count) {
  for (Index j = 0; j < count; ++j) row[j] = fnma(factor, other[j], row[j]);
}

/// Solves with the lower triangle `in[0]`, or its transpose if `extent[2]`, for `extent[1]`
/// columns.
inline void substitute(const Step& step, const Frame& frame, Index) {
  const auto [n, width, transposed] = step.extent;
  const Real* lower = frame.packs(step.in[0]);
  Real* x = frame.packs(step.out);
  for (Index i = 0; i < Index(n) * width; ++i) x[i] = frame.at(step.in[1], i);
  for (Index turn = 0; turn < n; ++turn) {
    const Index i = transposed ? n - 1 - turn : turn;
    const Real inverse = 1.0 / lower[i * n + i];
    Real* row = x + i * width;
    for (Index j = 0; j < width; ++j) row[j] *= inverse;
    for (Index k = transposed ? 0 : i + 1; k < (transposed ? i : n); ++k) {
      subtract_multiple(x + k * width, lower[transposed ? i * n + k : k * n + i], row, width);
    }
  }
}

/// Elimination with partial pivoting, each lane with its own pivots. The output is both factors
/// in one matrix, then the original number of each row, then the sign of that permutation.
inline void lu(const Step& step, const Frame& frame, Index) {
  const Index n = step.extent[0];
  Real *a = frame.packs(step.out), *order = a + n * n, &sign = order[n];
  std::copy_n(frame.packs(step.in[0]), n * n, a);
  for (Index i = 0; i < n; ++i) order[i] = double(i);
  sign = 1.0;
  for (Index k = 0; k < n; ++k) {
    Real* top = a + k * n;
    for (Index i = k + 1; i < n; ++i) {
      const Mask larger = abs(a[i * n + k]) > abs(top[k]);
      if (none(larger)) continue;
      const auto exchange = [&](Real& u, Real& v) {
        v = select(larger, std::exchange(u, select(larger, v, u)), v);
      };
      for (Index j = 0; j < n; ++j) exchange(top[j], a[i * n + j]);
      exchange(order[k], order[i]);
      sign = select(larger, -sign, sign);
    }
    const Real inverse = 1.0 / top[k];
    for (Real* row = top + n; row < order; row += n) {
      subtract_multiple(row + k + 1, row[k] *= inverse, top + k + 1, n - k - 1);
    }
  }
}

/// Solves for the `extent[1]` columns of `in[1]`, given the output of `lu`.
inline void solve(const Step& step, const Frame& frame, Index) {
  const Index n = step.extent[0], width = step.extent[1];
  const Real *a = frame.packs(step.in[0]), *order = a + n * n;
  Real* x = frame.packs(step.out);
  for (Index i = 0; i < n; ++i) {
    Real* row = x + i * width;
    for (Mask waiting(true); any(waiting);) {
      const Index from = position(order[i], std::countr_zero(waiting.mask()), n);
      const Mask served = order[i] == double(from);
      for (Index j = 0; j < width; ++j) {
        row[j] = select(served, frame.at(step.in[1], from * width + j), row[j]);
      }
      waiting = waiting & ~served;
    }
    for (Index k = 0; k < i; ++k) subtract_multiple(row, a[i * n + k], x + k * width, width);
  }
  for (Index i = n - 1; i >= 0; --i) {
    Real* row = x + i * width;
    for (Index k = i + 1; k < n; ++k) subtract_multiple(row, a[i * n + k], x + k * width, width);
    const Real inverse = 1.0 / a[i * n + i];
    for (Index j = 0; j < width; ++j) row[j] *= inverse;
  }
}

}  // namespace hastings::graph
