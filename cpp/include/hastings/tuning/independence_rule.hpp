#pragma once
#include "hastings/optimise/mode_search.hpp"
#include "hastings/proposals/independence.hpp"
#include "hastings/proposals/transformed.hpp"
#include "hastings/targets/mixture.hpp"
#include "hastings/tuning/adaptive.hpp"
#include "hastings/tuning/fitted_law.hpp"

namespace hastings {

/// A proposal built on a mixture `law`, run in the coordinates where that was fitted.
template <class Inner>
struct OnFittedLaw : Transformed<Inner> {
  /// The default law only stands in until one is installed.
  explicit OnFittedLaw(targets::Mixture law = targets::Mixture({Component{
                           {Vector::Zero(1), Shape::isotropic(1, 1)}}}))
      : Transformed<Inner>(Inner{std::move(law)}) {}

  void install(const FittedLaw& fit) {
    this->bijector = fit.geometry().bijector;
    this->jump_limit = fit.jump_limit();
    this->inner.law = targets::Mixture(fit.components());
  }
};

using FittedIndependence = OnFittedLaw<Independence<targets::Mixture>>;

/// Fits the law of an independence proposal to the pooled draws, during warm-up only.
class FitIndependence : public Rule {
 public:
  double warmup_ess(const FittedIndependence& proposal) const {
    return FittedLaw::ess_to_fit(proposal.inner.law.dim());
  }

  void start(FittedIndependence& proposal, const Block& block, Setup& setup) {
    proposal.install(fit_.emplace(setup, block, ModeSearch(setup, block).peaks()));
  }

  void adapt(FittedIndependence& proposal, const Epoch& epoch) {
    if (!epoch.warming_up) return;
    fit_->refit(epoch, {});
    proposal.install(*fit_);
  }

  void persist(Archive& archive) { archive(fit_); }

 private:
  std::optional<FittedLaw> fit_;
};

}  // namespace hastings
