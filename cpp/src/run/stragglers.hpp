#pragma once
#include "hastings/base/space.hpp"
#include "hastings/density/evaluate.hpp"
#include "hastings/diagnostics/draws.hpp"

namespace hastings {

struct Straggler {
  Index chain;
  Index donor;  ///< The chain whose state it is to take.
};

/// The chains that stay so far below the highest that their region cannot hold real mass. `draws`
/// are the recent whole states of a warm-up that has taken `steps` steps.
///
/// A region's log mass is its mean log density plus its entropy, so a low region can make up for
/// its depth by its width, as a funnel's mouth does. The width is measured twice: by the spread of
/// the draws, which is too small if the chain is slow, and by finite differences, which are too
/// local if the region is curved. A straggler gets the larger mass, and the leader the smaller.
std::vector<Straggler> find_stragglers(const Draws& draws, Index steps, const Space& space,
                                       const Evaluate& evaluate);

}  // namespace hastings
