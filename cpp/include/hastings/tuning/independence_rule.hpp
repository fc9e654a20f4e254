#pragma once
#include "hastings/optimise/survey.hpp"
#include "hastings/proposals/independence.hpp"
#include "hastings/proposals/transformed.hpp"
#include "hastings/targets/mixture.hpp"
#include "hastings/tuning/adaptive.hpp"
#include "hastings/tuning/surrogate.hpp"

namespace hastings {

/// A proposal built on a mixture `law`, run in the coordinates of a surrogate.
template <class Inner>
struct OnSurrogate : Transformed<Transformed<Inner, Bends>> {
  /// The default law only stands in until one is installed.
  explicit OnSurrogate(targets::Mixture law = targets::Mixture({Component{
                           {Vector::Zero(1), Shape::isotropic(1, 1)}}}))
      : Transformed<Transformed<Inner, Bends>>(Transformed<Inner, Bends>(Inner{std::move(law)})) {}

  Inner& innermost() { return this->inner.inner; }

  void install(const Surrogate& surrogate, const targets::Mixture& law) {
    this->bijector = surrogate.geometry().bijector;
    this->fence = surrogate.fence();
    this->inner.bijector = surrogate.bends();
    innermost().law = law;
  }
};

using FittedIndependence = OnSurrogate<Independence<targets::Mixture>>;

inline targets::Mixture law_of(const Surrogate& surrogate) {
  return targets::Mixture(surrogate.components(), surrogate.degrees());
}

/// Fits the law of an independence proposal to the pooled draws, during warm-up only.
class FitIndependence : public Rule {
 public:
  double warmup_ess(const FittedIndependence& proposal) const {
    return 100 + 10 * double(proposal.inner.inner.law.dim());
  }

  void start(FittedIndependence& proposal, const Block& block, Setup& setup) {
    surrogate_.emplace(setup.space, block, Survey(setup, block).peaks());
    proposal.install(*surrogate_, law_of(*surrogate_));
  }

  void adapt(FittedIndependence& proposal, const Epoch& epoch) {
    if (!epoch.warming_up) return;
    surrogate_->refit(epoch, {});
    proposal.install(*surrogate_, law_of(*surrogate_));
  }

  void persist(Archive& archive) { archive(surrogate_); }

 private:
  std::optional<Surrogate> surrogate_;
};

}  // namespace hastings
