// Least squares by orthogonal steps. The normal equations would square the condition number, which
// uncentred predictors such as years make huge.
#pragma once
#include "hastings/graph/arrays.hpp"

namespace hastings::graph {

/// The rows that `absorb_rows` takes at a time. Its output ends with room for them.
inline constexpr Index absorbed_at_once = 32;

/// Adds `extent[1]` rows to a problem |A x - b|^2 in `extent[0]` unknowns, by Householder
/// reflections.
///
/// `in[0]` and the output state a problem as |L' x - c|^2: the lower triangle L, and then c as one
/// more row. `in[1]` has the new rows' slopes for each unknown in turn. `in[2]` has a factor for
/// each row, and then b.
inline void absorb_rows(const Step& step, const Frame& frame, Index) {
  constexpr Index room = absorbed_at_once;
  const Index n = step.extent[0], rows = step.extent[1];
  Real *factor = frame.packs(step.out), *columns = factor + (n + 1) * n;
  for (Index i = 0; i < (n + 1) * n; ++i) factor[i] = frame.at(step.in[0], i);
  for (Index first = 0; first < rows; first += room) {
    const Index height = std::min(room, rows - first);
    for (Index i = 0; i < height; ++i) {
      const Real scale = frame.at(step.in[2], first + i);
      for (Index j = 0; j < n; ++j)
        columns[j * room + i] = scale * frame.at(step.in[1], j * rows + first + i);
      columns[n * room + i] = scale * frame.at(step.in[2], rows + first + i);
    }
    for (Index k = 0; k < n; ++k) {
      const Real* pivot = columns + k * room;
      Index used = height;  // Triangular and diagonal blocks leave most rows out.
      while (used > 0 && all(pivot[used - 1] == 0.0)) --used;
      if (used == 0) continue;
      const auto dot_pivot = [&](const Real* other) {
        Real total(0.0);
        for (Index i = 0; i < used; ++i) total = fma(pivot[i], other[i], total);
        return total;
      };
      const Real top = factor[k * n + k], squares = dot_pivot(pivot);
      const Mask reflects = squares != 0.0;
      const Real length = copysign(sqrt(fma(top, top, squares)), top), head = top + length;
      const Real inverse = only(reflects, 1.0 / (length * head));
      factor[k * n + k] = select(reflects, -length, top);
      for (Index j = k + 1; j <= n; ++j) {
        Real *own = columns + j * room, &entry = factor[j * n + k];
        const Real multiple = inverse * fma(head, entry, dot_pivot(own));
        entry = fnma(multiple, head, entry);
        for (Index i = 0; i < used; ++i) own[i] = fnma(multiple, pivot[i], own[i]);
      }
    }
  }
}

}  // namespace hastings::graph
