#pragma once
#include "hastings/proposals/fence.hpp"
#include "hastings/proposals/proposal.hpp"
#include "hastings/transforms/bijector.hpp"

namespace hastings {

/// Runs a proposal in other coordinates. The Jacobian goes into the Hastings factor, so states
/// and log densities stay as the user defined them. `Map` is a `Warp` or like one.
template <class Inner, class Map = Warp>
class Warped {
 public:
  explicit Warped(Inner inner, Map warp = {}) : inner(std::move(inner)), warp(std::move(warp)) {}

  Real propose(ConstCoordinates x, Coordinates y, Pack pack) {
    if (warp.empty()) return fenced(x, y, pack);
    opened_.assign(x.begin(), x.end());
    const Real at_x = warp.open(opened_.data());
    const Real log_factor = fenced(opened_, y, pack);
    return log_factor + warp.close(y.data()) - at_x;
  }

  void describe(PlanEntry& entry) const {
    describe_proposal(inner, entry);
    warp.describe(entry);
  }

  Inner inner;
  Map warp;
  Fence fence;  ///< In the new coordinates.

  void persist(Archive& archive) {
    archive.state_of(inner);
    archive(warp, fence);
  }

 private:
  Real fenced(ConstCoordinates x, Coordinates y, Pack pack) {
    const Real log_factor = inner.propose(x, y, pack);
    return select(fence.allows(x, ConstCoordinates(y), pack.active), log_factor, Real(-infinity));
  }

  std::vector<Real> opened_;
};

}  // namespace hastings
