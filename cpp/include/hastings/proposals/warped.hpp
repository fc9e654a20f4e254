#pragma once
#include "hastings/proposals/proposal.hpp"
#include "hastings/proposals/warp.hpp"

namespace hastings {

/// Runs a proposal in other coordinates. The Jacobian goes into the Hastings factor, so states
/// and log densities stay as the user defined them. `Map` is a `Warp` or like one.
template <class Inner, class Map = Warp>
class Warped {
 public:
  explicit Warped(Inner inner, Map warp = {}) : inner(std::move(inner)), warp(std::move(warp)) {}

  Real propose(ConstCoordinates x, Coordinates y, Pack pack) {
    if (warp.empty()) return inner.propose(x, y, pack);
    opened_.assign(x.begin(), x.end());
    const Real at_x = warp.open(opened_.data());
    Real log_factor = inner.propose(ConstCoordinates(opened_), y, pack);
    if constexpr (std::same_as<Map, Warp>) {
      // A heavy tail in a logarithm reaches values at which a user's function overflows. The
      // limit is the same both ways, so it keeps the balance.
      for (const Bound& edge : warp.edges) {
        log_factor =
            select(abs(y[edge.index] - opened_[edge.index]) < 40.0, log_factor, Real(-infinity));
      }
    }
    log_factor += warp.close(y.data()) - at_x;
    for (const Real& coordinate : y) log_factor += 0.0 * coordinate;  // An overflow makes it NaN.
    return log_factor;
  }

  void describe(PlanEntry& entry) const {
    describe_proposal(inner, entry);
    warp.describe(entry);
  }

  Inner inner;
  Map warp;

 private:
  std::vector<Real> opened_;
};

}  // namespace hastings
