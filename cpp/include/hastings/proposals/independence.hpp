#pragma once
#include "hastings/proposals/proposal.hpp"

namespace hastings {

/// Draws y from a fixed law, whatever x is. The law has `draw(y, random)` and `log_density(x)`.
template <class Law>
struct Independence {
  Law law;

  Real propose(ConstCoordinates x, Coordinates y, Pack pack) {
    law.draw(y, pack.random);
    return law.log_density(x) - law.log_density(y);
  }

  void describe(PlanEntry& entry) const { entry.kernel = "Independence"; }

  void persist(Archive& archive) { archive.state_of(law); }
};

template <class Law>
Independence(Law) -> Independence<Law>;

}  // namespace hastings
