#pragma once

#include "hastings/proposals/proposal.hpp"
#include "hastings/proposals/warp.hpp"

namespace hastings {

/// Runs a proposal in warped coordinates. The Jacobian goes into the Hastings factor, so states
/// and log densities stay as the user defined them.
template <class Inner>
class Warped {
 public:
  explicit Warped(Inner inner, Warp warp = {}) : inner(std::move(inner)), warp(std::move(warp)) {}

  Real propose(ConstCoordinates x, Coordinates y, Pack pack) {
    if (warp.edges.empty()) return inner.propose(x, y, pack);
    opened_.assign(x.begin(), x.end());
    warp.open(opened_.data());
    const Real log_factor = inner.propose(ConstCoordinates(opened_), y, pack);
    warp.close(y.data());
    return log_factor + warp.log_jacobian(y.data()) - warp.log_jacobian(x.data());
  }

  void describe(PlanEntry& entry) const {
    describe_proposal(inner, entry);
    if (!warp.edges.empty()) entry.set("transformed", double(warp.edges.size()));
  }

  Inner inner;
  Warp warp;

 private:
  std::vector<Real> opened_;
};

}  // namespace hastings
