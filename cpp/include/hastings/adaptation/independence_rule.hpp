#pragma once
#include "hastings/adaptation/adaptive.hpp"
#include "hastings/adaptation/surrogate.hpp"
#include "hastings/proposals/independence.hpp"
#include "hastings/proposals/warped.hpp"
#include "hastings/targets/mixture.hpp"

namespace hastings {

using WarpedIndependence = Warped<Independence<targets::Mixture>>;

/// Stands in until a surrogate is fitted.
inline targets::Mixture placeholder_law() {
  return targets::Mixture({Component{{Vector::Zero(1), Shape::isotropic(1, 1)}}});
}

/// Fits the law of an independence proposal to the pooled draws, during warm-up only.
class FitIndependence : public Rule {
 public:
  double warmup_ess(const WarpedIndependence& proposal) const {
    return 100 + 10 * double(proposal.inner.law.dim());
  }

  void start(WarpedIndependence& proposal, const Block& block, Setup& setup) {
    surrogate_.emplace(setup.space, block, Survey(setup, block).peaks());
    install(proposal);
  }

  void adapt(WarpedIndependence& proposal, const Epoch& epoch) {
    if (!epoch.warming_up) return;
    surrogate_->refit(epoch, false);
    install(proposal);
  }

 private:
  void install(WarpedIndependence& proposal) const {
    proposal.inner.law = targets::Mixture(surrogate_->components(), surrogate_->degrees());
    proposal.warp = surrogate_->geometry().warp;
  }

  std::optional<Surrogate> surrogate_;
};

}  // namespace hastings
