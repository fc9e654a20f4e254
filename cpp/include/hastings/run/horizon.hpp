#pragma once
#include <optional>

#include "hastings/kernels/stages.hpp"

namespace hastings {

/// Chains on a peak need never notice that the density levels off far away, as it does when a
/// likelihood has a floor and the prior is flat. This looks outwards from the highest chain, for
/// as long as the density is not negligible, and returns a coordinate along which it finds more
/// mass than the draws cover. The draws must hold every coordinate.
std::optional<Index> mass_beyond(const Draws& draws, const Space& space, const Evaluate& evaluate);

}  // namespace hastings
