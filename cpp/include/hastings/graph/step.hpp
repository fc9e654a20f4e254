// One instruction of a program, and how it finds its operands.
#pragma once
#include <array>

#include "hastings/random/random.hpp"

namespace hastings::graph {

/// An array of packs in the arena, or a table: numbers or indices that all lanes share.
struct Operand {
  std::int32_t place = 0;  ///< An offset into the arena, or the number of a table.
  bool in_table = false;
  std::uint8_t stride = 1;  ///< 0 repeats one element.
  bool moves = false;       ///< It is a whole array, of which each tile takes its own part.
};

/// The memory of one interpreter, and the first element of the tile in hand.
struct Frame {
  Real* arena;
  const void* const* tables;
  Random* random;  ///< For the programs that draw.
  Index start = 0;

  Real* packs(Operand operand) const { return arena + operand.place + operand.moves * start; }

  template <class T = double>
  const T* table(Operand operand, Index width = 1) const {
    return static_cast<const T*>(tables[operand.place]) + operand.moves * start * width;
  }

  Real at(Operand operand, Index i) const {
    return operand.in_table ? Real(table(operand)[i]) : packs(operand)[i * operand.stride];
  }

  /// Gathers a reduction over the tiles.
  void accumulate(Operand total, Real part) const {
    *packs(total) = start == 0 ? part : *packs(total) + part;
  }
};

struct Step;

/// `count` is the number of elements in the tile, or outside a loop the step's own size.
using Routine = void (*)(const Step&, const Frame&, Index count);

struct Step {
  Routine routine;
  std::int32_t size;
  std::array<std::int32_t, 3> extent;  ///< Dimensions, whose meaning depends on the operation.
  Operand out;
  std::array<Operand, 3> in;
};

/// Reads an operand element by element. Its kind is fixed at compile time.
template <bool in_table>
struct Reader {
  const Real* next;
  Index stride;
  Reader(const Frame& frame, Operand operand)
      : next(frame.packs(operand)), stride(operand.stride) {}
  Real operator()() { return *std::exchange(next, next + stride); }
};

template <>
struct Reader<true> {
  const double* next;
  Reader(const Frame& frame, Operand operand) : next(frame.table(operand)) {}
  Real operator()() { return Real(*next++); }
};

/// `Loop::run<kinds...>` for the kinds of this step's first `Loop::arity` operands.
template <class Loop, bool... kinds>
Routine specialised(const Step& step) {
  if constexpr (sizeof...(kinds) == Loop::arity) {
    if constexpr ((kinds && ...)) {
      return nullptr;  // Constants are folded before they get here.
    } else {
      return &Loop::template run<kinds...>;
    }
  } else {
    return step.in[sizeof...(kinds)].in_table ? specialised<Loop, kinds..., true>(step)
                                              : specialised<Loop, kinds..., false>(step);
  }
}

}  // namespace hastings::graph
