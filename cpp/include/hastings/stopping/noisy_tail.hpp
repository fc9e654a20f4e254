#pragma once
#include <optional>

#include "hastings/base/space.hpp"
#include "hastings/density/evaluate.hpp"
#include "hastings/diagnostics/draws.hpp"

namespace hastings {

/// An unbiased estimate of a density gives exact draws only in the long run. Where its logarithm
/// is very noisy, nearly all of its mean comes from values too rare to be seen, so chains turn back
/// as if at an edge. This returns a coordinate in whose tail that is so. The draws are whole
/// states.
std::optional<Index> find_noisy_tail(const Draws& draws, const Space& space,
                                     const Evaluate& evaluate);

}  // namespace hastings
