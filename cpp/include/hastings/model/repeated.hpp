#pragma once
#include <optional>

#include "hastings/kernels/acceptance.hpp"
#include "hastings/kernels/kernel.hpp"

namespace hastings::model {

/// Several steps of a kernel as one, for where keeping a draw costs more than making it.
///
/// With a cheap `approximation` of the target, acceptance is delayed: the steps are made on that,
/// and accepted or rejected together (Liu, 2001, section 9.4.3). The kernel must be reversible.
template <class K, class Target>
class Repeated : public Kernel {
 public:
  Repeated(K kernel, Index steps, std::optional<Density<Target>> approximation)
      : kernel_(std::move(kernel)),
        steps_(steps),
        approximation_(std::move(approximation)),
        delaying_(approximation_.has_value()) {}

  void step(Chains<>& chains, Density<Target>& density) {
    if (delaying_) excursion(chains, density);
    // Plain steps reach whatever the approximation leaves out.
    if (delaying_ && order_.uniform() > plain_share) return;
    for (Index k = 0; k < (approximation_ ? 1 : steps_); ++k) kernel_.step(chains, density);
  }

  Needs needs() const {
    Needs needs = kernel_.needs();
    if (delaying_ || !approximation_) needs.updates *= double(steps_), needs.least_steps /= steps_;
    // Draws come so well mixed that warm-up would end before it has enough of them to fit.
    if (delaying_) needs.warmup_ess += std::min(2 * needs.warmup_ess, 600.0);
    return needs;
  }

  void start(Setup& setup) {
    order_ = ScalarRandom(setup.random());
    delaying_ &= setup.warms_up;  // Nothing else would find that the approximation is poor.
    if (!delaying_) return kernel_.start(setup);
    const Costs costs = std::exchange(setup.costs, approximation_->costs());
    const Evaluate exact = std::exchange(setup.evaluate, spot_checked(setup.evaluate));
    kernel_.start(setup);
    setup.costs = costs;
    setup.evaluate = exact;
    setup.log_density = exact(setup.starts);
  }

  void declare(Declared& declared) { kernel_.declare(declared); }

  void absorb(const Repeated& other) {
    kernel_.absorb(other.kernel_);
    accepted_.absorb(other.accepted_);
  }

  void adapt(const Epoch& epoch) {
    Epoch seen = epoch;
    if (delaying_) seen.evaluate = [this](const Matrix& x) { return approximation_->evaluate(x); };
    kernel_.adapt(seen);
    accepted_.close(epoch);
    const bool settled = epoch.steps > 16 || !epoch.more_warmup;
    if (epoch.warming_up && settled && accepted_.latest().mean() < least_rate) delaying_ = false;
  }

  void persist(Archive& archive) {
    kernel_.persist(archive);
    archive(delaying_, order_, accepted_);
  }

  void describe(Plan& plan) const {
    PlanEntry& entry =
        plan.emplace_back(PlanEntry{approximation_ ? "Delayed acceptance" : "Repeated"});
    entry.set("steps", approximation_ && !delaying_ ? 0.0 : double(steps_));
    if (approximation_) entry.set("acceptance", accepted_.overall().mean());
    describe_inside(plan, kernel_);
  }

 private:
  static constexpr double plain_share = 0.1, least_rate = 0.4;

  /// For the search for modes. It gives the approximation's values as long as spot checks agree
  /// with them, and checks any that would be a record, so that no peak of the approximation alone
  /// can win.
  Evaluate spot_checked(Evaluate exact) {
    return [=, this, record = -infinity, unchecked = 0](const Matrix& points) mutable {
      const Vector rough = approximation_->evaluate(points);
      if (rough.size() == 0) return rough;
      Index best;
      const double top = rough.maxCoeff(&best);
      if (unchecked > 0 && top < record + 1) return --unchecked, rough;
      const double value = exact(points.col(best))[0];
      record = std::max(record, value);
      const bool agree = value == top || std::abs(value - top) < 0.3 + 0.02 * (record - value);
      unchecked = agree && top > -infinity ? 10 : 0;
      return agree ? rough : points.cols() == 1 ? Vector::Constant(1, value).eval() : exact(points);
    };
  }

  static void mark_gradients_stale(Chains<>& chains) {
    for (Index pack = 0; pack < chains.packs(); ++pack)
      chains.stale_gradient[pack] = chains.stale_gradient[pack] | chains.active[pack];
  }

  void excursion(Chains<>& chains, Density<Target>& density) {
    chains.refresh(density);
    origin_ = chains.points;
    before_ = after_ = chains.log_density;
    approximation_->evaluate(origin_, chains.active, chains.log_density);
    approximate_before_ = chains.log_density;
    mark_gradients_stale(chains);
    for (Index k = 0; k < steps_; ++k) kernel_.step(chains, *approximation_);
    mark_gradients_stale(chains);
    density.evaluate(chains.points, chains.active, after_);
    for (Index pack = 0; pack < chains.packs(); ++pack) {
      const Mask active = chains.active[pack];
      const Real alpha = acceptance_probability(
          after_[pack] + approximate_before_[pack] - chains.log_density[pack], before_[pack],
          active);
      accepted_.add(alpha, active);
      chains.reports[pack].add_proposal(alpha, active);
      const Mask moves = chains.random[pack].uniform() < alpha;
      chains.points.copy_where(pack, ~moves, origin_);
      chains.log_density[pack] = select(moves, after_[pack], before_[pack]);
    }
  }

  K kernel_;
  Index steps_;
  std::optional<Density<Target>> approximation_;
  bool delaying_;
  ScalarRandom order_;  ///< Alike in all batches, so that their kernels stay in step.
  Tally accepted_;
  Points origin_;
  std::vector<Real> before_, after_, approximate_before_;
};

}  // namespace hastings::model
