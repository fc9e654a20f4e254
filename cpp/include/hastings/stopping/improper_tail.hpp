#pragma once
#include <optional>

#include "hastings/base/space.hpp"
#include "hastings/density/evaluate.hpp"

namespace hastings {

/// Where the chains have been.
struct Visited {
  Vector origin;                         ///< The state of the highest chain.
  double height;                         ///< Its log density.
  std::function<Bound(Index)> range_of;  ///< The draws of a coordinate.
};

/// Chains on a peak need never notice that the density levels off far away, as it does when a
/// likelihood has a floor and the prior is flat. This looks outwards from the highest chain, for
/// as long as the density is not negligible, and returns one of `coordinates` along which it
/// finds more mass than the draws cover. It evaluates up to `at_once` points together.
std::optional<Index> find_improper_tail(const Visited& visited, const Block& coordinates,
                                        const Evaluate& evaluate, Index at_once);

}  // namespace hastings
