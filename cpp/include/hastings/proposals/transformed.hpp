#pragma once
#include "hastings/proposals/jump_limit.hpp"
#include "hastings/proposals/proposal.hpp"
#include "hastings/transforms/bijector.hpp"

namespace hastings {

/// Runs a proposal in other coordinates. The Jacobian goes into the Hastings factor, so states
/// and log densities stay as the user defined them.
template <class Inner>
class Transformed {
 public:
  explicit Transformed(Inner inner, Bijector bijector = {})
      : inner(std::move(inner)), bijector(std::move(bijector)) {}

  Real propose(ConstCoordinates x, Coordinates y, Pack pack) {
    if (bijector.empty()) return limited(x, y, pack);
    unconstrained_.assign(x.begin(), x.end());
    const Real at_x = bijector.unconstrain(unconstrained_.data());
    const Real log_factor = limited(unconstrained_, y, pack);
    return log_factor + bijector.constrain(y.data()) - at_x;
  }

  void describe(PlanEntry& entry) const {
    describe_proposal(inner, entry);
    bijector.describe(entry);
  }

  Inner inner;
  Bijector bijector;
  JumpLimit jump_limit;  ///< In the new coordinates.

  void persist(Archive& archive) {
    archive.state_of(inner);
    archive(bijector, jump_limit);
  }

 private:
  Real limited(ConstCoordinates x, Coordinates y, Pack pack) {
    const Real log_factor = inner.propose(x, y, pack);
    return select(jump_limit.allows(x, ConstCoordinates(y), pack.active), log_factor,
                  Real(-infinity));
  }

  std::vector<Real> unconstrained_;
};

}  // namespace hastings
