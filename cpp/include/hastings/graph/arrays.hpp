// Routines that map, reduce and rearrange arrays.
#pragma once
#include <functional>

#include "hastings/graph/functions.hpp"
#include "hastings/graph/step.hpp"

namespace hastings::graph {

/// Applies a stateless function to each element. A `brief` one costs no more than a turn of the
/// loop.
template <class Function, size_t operands, bool brief>
struct Map {
  static constexpr size_t arity = operands;

  template <bool... kinds>
  static void run(const Step& step, const Frame& frame, Index count) {
    [&]<size_t... k>(std::index_sequence<k...>) {
      loop(frame.packs(step.out), count, Reader<kinds>(frame, step.in[k])...);
    }(std::make_index_sequence<arity>());
  }

  /// A Python loop leaves thousands of steps on one element, so those skip the set-up.
  static void single(const Step& step, const Frame& frame, Index) {
    [&]<size_t... k>(std::index_sequence<k...>) {
      frame.arena[step.out.place] = Function()(frame.arena[step.in[k].place]...);
    }(std::make_index_sequence<arity>());
  }

  static Routine choose(const Step& step) {
    return step.size == 1 ? &single : specialised<Map>(step);
  }

 private:
  template <class... Readers>
  [[gnu::flatten]] static void loop(Real* out, Index count, Readers... read) {
    Real* const end = out + count;
    if constexpr (brief) {
      for (; end - out >= 4; out += 4) {
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) out[k] = Function()(read()...);
      }
    }
    for (; out != end; ++out) *out = Function()(read()...);
  }
};

/// The sum of `term()` over `count` calls, in four parts that do not wait for each other.
template <class Term>
[[gnu::always_inline]] inline Real total_of(Index count, Term term) {
  Real a(0.0), b(0.0), c(0.0), d(0.0);
  for (; count >= 4; count -= 4) a += term(), b += term(), c += term(), d += term();
  for (; count > 0; --count) a += term();
  return (a + b) + (c + d);
}

inline void sum(const Step& step, const Frame& frame, Index count) {
  frame.accumulate(step.out, total_of(count, Reader<false>(frame, step.in[0])));
}

struct Dot {
  static constexpr size_t arity = 2;

  template <bool first, bool second>
  static void run(const Step& step, const Frame& frame, Index count) {
    Reader<first> a(frame, step.in[0]);
    Reader<second> b(frame, step.in[1]);
    frame.accumulate(step.out, total_of(count, [&] { return a() * b(); }));
  }
};

/// One logarithm for the whole tile: mantissas are multiplied, and exponents added. A tile is far
/// shorter than the 1024 elements that could overflow.
inline void sum_log(const Step& step, const Frame& frame, Index count) {
  const Real* x = frame.packs(step.in[0]);
  Real mantissas(1.0);
  Word exponents(0);
  Mask usual(true);
  for (Index i = 0; i < count; ++i) {
    usual = usual & is_positive_normal(x[i]);
    exponents += as_word(x[i]) >> 52;
    mantissas *= (x[i] & as_real(Word((std::uint64_t{1} << 52) - 1))) | Real(1.0);
  }
  const Real exponent = as_real(exponents | as_word(Real(0x1p52))) - (0x1p52 + 1023. * count);
  Real total = log_positive(mantissas) + exponent * std::numbers::ln2;
  if (!all(usual)) {
    Real slow(0.0);
    for (Index i = 0; i < count; ++i) slow += logarithm(x[i]);
    total = select(usual, total, slow);
  }
  frame.accumulate(step.out, total);
}

/// The product of the 1 + x, less 1, so that small terms are not lost. Pairs are combined first,
/// which halves the wait for the total.
template <class Term = std::identity>
Real excess_of_product(const Real* x, Index count, Term term = {}) {
  const auto join = [](Real a, Real b) { return fma(a, 1.0 + b, b); };
  Real excess = count % 2 ? term(x[count - 1]) : Real(0.0);
  for (Index i = 0; i + 1 < count; i += 2) excess = join(excess, join(term(x[i]), term(x[i + 1])));
  return excess;
}

/// One logarithm for the whole tile, unless a term is negative or the product overflows.
inline void sum_log1p(const Step& step, const Frame& frame, Index count) {
  const Real *x = frame.packs(step.in[0]), excess = excess_of_product(x, count);
  Real signs(0.0), total = log_one_plus(excess);
  for (Index i = 0; i < count; ++i) signs = signs | x[i];
  if (const Mask usual = (excess < infinity) & (copysign(Real(1.0), signs) > 0.0); !all(usual)) {
    total = select(usual, total, total_of(count, [&] { return log_one_plus(*x++); }));
  }
  frame.accumulate(step.out, total);
}

inline void sum_log1p_square(const Step& step, const Frame& frame, Index count) {
  const Real *x = frame.packs(step.in[0]), excess = excess_of_product(x, count, square<Real>);
  Real total = log_one_plus(excess);
  if (const Mask usual = excess < infinity; !all(usual)) {
    total = select(usual, total, total_of(count, [&] { return log_one_plus_square(*x++); }));
  }
  frame.accumulate(step.out, total);
}

/// The sum of max(a, b) + log(1 + e), where e = exp(-|a - b|). A NaN arrives through e.
struct SumLogAddExp {
  static constexpr size_t arity = 2;

  template <bool first, bool second>
  static void run(const Step& step, const Frame& frame, Index count) {
    Reader<first> a(frame, step.in[0]);
    Reader<second> b(frame, step.in[1]);
    const Real larger = total_of(count, [&] { return max(a(), b()); });
    frame.accumulate(step.out,
                     larger + log_one_plus(excess_of_product(frame.packs(step.in[2]), count)));
  }
};

inline void copy(const Step& step, const Frame& frame, Index count) {
  Real* out = frame.packs(step.out);
  const Operand source = step.in[0];
  if (source.in_table) {
    std::generate_n(out, count, Reader<true>(frame, source));
  } else {
    std::generate_n(out, count, Reader<false>(frame, source));
  }
}

inline void gather(const Step& step, const Frame& frame, Index count) {
  const Real* source = frame.packs(step.in[0]);
  const Index* index = frame.table<Index>(step.in[1]);
  Real* out = frame.packs(step.out);
#pragma GCC unroll 4
  for (Index i = 0; i < count; ++i) out[i] = source[index[i]];
}

/// The output of a step that adds into `extent[0]` totals, cleared at the first tile.
inline Real* totals(const Step& step, const Frame& frame, double empty = 0) {
  Real* out = frame.packs(step.out);
  if (frame.start == 0) std::fill_n(out, step.extent[0], Real(empty));
  return out;
}

/// Combines each element with the output that `in[1]` names for it.
template <class Combine>
void reduce_by_group(const Step& step, const Frame& frame, Index count, double empty,
                     Combine combine) {
  const Real* source = frame.packs(step.in[0]);
  const Index* index = frame.table<Index>(step.in[1]);
  Real* out = totals(step, frame, empty);
  for (Index i = 0; i < count;) {  // A run of one index is combined in a register.
    const Index place = index[i];
    Real run = source[i];
    while (++i < count && index[i] == place) run = combine(run, source[i]);
    out[place] = combine(out[place], run);
  }
}

inline void scatter(const Step& step, const Frame& frame, Index count) {
  reduce_by_group(step, frame, count, 0, std::plus());
}

/// Never -inf, so that it can be subtracted from its group. A NaN may be passed over.
inline void scatter_maximum(const Step& step, const Frame& frame, Index count) {
  constexpr double most = std::numeric_limits<double>::max();
  reduce_by_group(step, frame, count, -most, [](Real a, Real b) { return max(a, b); });
}

/// An index that differs between lanes. Lanes that nobody wants may hold anything.
inline Index position(const Real& index, Index lane, Index size) {
  const double wanted = lane_of(index, lane);
  return wanted >= 0 && wanted < double(size) ? Index(wanted) : 0;
}

/// Element `in[1]` of the `extent[0]` in `in[0]`.
inline void take(const Step& step, const Frame& frame, Index count) {
  const Operand source = step.in[0];
  const Real* index = frame.packs(step.in[1]);
  Real* out = frame.packs(step.out);
  for (Index i = 0; i < count; ++i) {
    for (Index lane = 0; lane < lanes; ++lane) {
      const Index k = position(index[i], lane, step.extent[0]);
      set_lane(out[i], lane,
               source.in_table ? frame.table(source)[k] : lane_of(frame.packs(source)[k], lane));
    }
  }
}

/// The transpose of `take`.
inline void put(const Step& step, const Frame& frame, Index count) {
  const Real* index = frame.packs(step.in[1]);
  Real* out = totals(step, frame);
  for (Index i = 0; i < count; ++i) {
    const Real value = frame.at(step.in[0], i);
    for (Index lane = 0; lane < lanes; ++lane) {
      Real& total = out[position(index[i], lane, step.extent[0])];
      set_lane(total, lane, lane_of(total, lane) + lane_of(value, lane));
    }
  }
}

/// How many of the `extent[0]` ascending knots are at most each element. NaN is above them all.
inline void search(const Step& step, const Frame& frame, Index count) {
  const double* knots = frame.table(step.in[0]);
  const Real* x = frame.packs(step.in[1]);
  Real* out = frame.packs(step.out);
  for (Index i = 0; i < count; ++i) {
    for (Index lane = 0; lane < lanes; ++lane) {
      const double* above = std::upper_bound(knots, knots + step.extent[0], lane_of(x[i], lane));
      set_lane(out[i], lane, double(above - knots));
    }
  }
}

/// Running sums along rows of length `extent[0]`.
inline void cumsum(const Step& step, const Frame& frame, Index count) {
  const Real* x = frame.packs(step.in[0]);
  Real* out = frame.packs(step.out);
  for (Index row = 0; row < count; row += step.extent[0]) {
    Real total(0.0);
    for (Index i = row; i < row + step.extent[0]; ++i) out[i] = total += x[i];
  }
}

}  // namespace hastings::graph
