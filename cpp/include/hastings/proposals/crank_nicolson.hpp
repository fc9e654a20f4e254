#pragma once
#include "hastings/proposals/proposal.hpp"
#include "hastings/targets/mixture.hpp"

namespace hastings {

/// A local move that leaves a reference law invariant, so that only the target's departure from
/// it can cause a rejection (Cotter, Roberts, Stuart and White, 2013). A small step is a random
/// walk shaped like the nearest component; a step of 1 forgets x but for its distance.
struct CrankNicolson {
  targets::Mixture law;
  double step = 1;       ///< In (0, 1].
  double shrinkage = 0;  ///< Each chain shortens its step at random, by this many nats on average.

  Real propose(ConstCoordinates x, Coordinates y, Pack pack) {
    Real own(step);
    if (shrinkage > 0) own *= exp(-shrinkage * pack.random.exponential());
    const Real at_x = law.autoregress(x, y, own, pack.random);
    return at_x - law.log_density(y);
  }

  void persist(Archive& archive) { archive(law); }
};

}  // namespace hastings
