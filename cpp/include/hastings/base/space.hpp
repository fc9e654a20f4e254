#pragma once
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "hastings/base/basics.hpp"
#include "hastings/base/text.hpp"

namespace hastings {

/// The indices of the coordinates that a kernel moves. Empty means all of them.
using Block = std::vector<Index>;

/// The closed range of one coordinate.
struct Bound {
  Index index;
  double low = -infinity;
  double high = infinity;

  bool operator==(const Bound&) const = default;
};

/// What is known of a target's states besides its density.
struct Space {
  Index dim = 0;
  std::vector<Bound> bounds;  ///< Only for the coordinates that have one, in ascending order.
  std::vector<bool> integer;  ///< Empty if every coordinate is real.
  std::function<std::string(Index)> name = [](Index i) { return "x[" + std::to_string(i) + "]"; };

  bool is_integer(Index i) const { return !integer.empty() && integer[i]; }

  Bound bound(Index i) const {
    const auto found = std::ranges::lower_bound(bounds, i, {}, &Bound::index);
    return found != bounds.end() && found->index == i ? *found : Bound{i};
  }

  /// `block`, with "all" spelled out.
  Block listed(const Block& block) const;
};

}  // namespace hastings
