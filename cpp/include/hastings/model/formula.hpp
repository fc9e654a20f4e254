#pragma once
#include "hastings/base/space.hpp"
#include "hastings/graph/interpreter.hpp"

namespace hastings::model {

/// A program that reads only some stretches of the state, so that its cost is that of its own
/// part of the model. Its outputs count as one vector.
class Formula {
 public:
  using Stretches = std::vector<std::pair<Index, Index>>;  ///< The start and size of each.

  Formula(graph::Interpreter interpreter, Stretches reads, std::vector<Index> sizes)
      : interpreter_(std::move(interpreter)), reads_(std::move(reads)), sizes_(std::move(sizes)) {}

  Index size() const { return std::reduce(sizes_.begin(), sizes_.end()); }
  const Stretches& reads() const { return reads_; }

  /// The stretches of the state, and then whatever the caller supplies.
  Coordinates input() { return interpreter_.input(); }

  void run(ConstCoordinates x, Random& random) {
    Real* next = input().data();
    for (const auto& [start, size] : reads_) next = std::copy_n(&x[start], size, next);
    interpreter_.run(&random);
  }

  const Real* output(Index k) const { return interpreter_.output(k); }

  /// Whether the last run read just these values.
  bool has_read(ConstCoordinates x) {
    const Real* next = input().data();
    return std::ranges::all_of(reads_, [&](const auto& stretch) {
      const auto [start, size] = stretch;
      return std::memcmp(&x[start], std::exchange(next, next + size), size * sizeof(Real)) == 0;
    });
  }

  template <class Visit>
  void for_each_output(Visit&& visit) const {
    Index i = 0;
    for (Index k = 0; k < std::ssize(sizes_); ++k) {
      for (const Real& value : std::span(interpreter_.output(k), sizes_[k])) visit(i++, value);
    }
  }

 private:
  graph::Interpreter interpreter_;
  Stretches reads_;
  std::vector<Index> sizes_;
};

/// The conditional whose draw of `block` is a formula.
struct Assignment {
  Formula formula;
  std::shared_ptr<const Block> block;

  /// A value that overflowed, or came from an improper conditional, is not taken.
  void draw(Coordinates x, Random& random, Mask active, Index) {
    formula.run(x, random);
    const Index* places = block->data();
    formula.for_each_output([&](Index i, Real value) {
      x[places[i]] = select(active & (abs(value) < infinity), value, x[places[i]]);
    });
  }
};

}  // namespace hastings::model
