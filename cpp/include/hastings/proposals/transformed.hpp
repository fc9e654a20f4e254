#pragma once
#include "hastings/proposals/fence.hpp"
#include "hastings/proposals/proposal.hpp"
#include "hastings/transforms/bijector.hpp"

namespace hastings {

/// Runs a proposal in other coordinates. The Jacobian goes into the Hastings factor, so states
/// and log densities stay as the user defined them. `Map` is a `Bijector` or like one.
template <class Inner, class Map = Bijector>
class Transformed {
 public:
  explicit Transformed(Inner inner, Map bijector = {})
      : inner(std::move(inner)), bijector(std::move(bijector)) {}

  Real propose(ConstCoordinates x, Coordinates y, Pack pack) {
    if (bijector.empty()) return fenced(x, y, pack);
    unconstrained_.assign(x.begin(), x.end());
    const Real at_x = bijector.unconstrain(unconstrained_.data());
    const Real log_factor = fenced(unconstrained_, y, pack);
    return log_factor + bijector.constrain(y.data()) - at_x;
  }

  void describe(PlanEntry& entry) const {
    describe_proposal(inner, entry);
    bijector.describe(entry);
  }

  Inner inner;
  Map bijector;
  Fence fence;  ///< In the new coordinates.

  void persist(Archive& archive) {
    archive.state_of(inner);
    archive(bijector, fence);
  }

 private:
  Real fenced(ConstCoordinates x, Coordinates y, Pack pack) {
    const Real log_factor = inner.propose(x, y, pack);
    return select(fence.allows(x, ConstCoordinates(y), pack.active), log_factor, Real(-infinity));
  }

  std::vector<Real> unconstrained_;
};

}  // namespace hastings
