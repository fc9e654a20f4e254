#pragma once
#include "hastings/adaptation/independence_rule.hpp"
#include "hastings/adaptation/scale_tuner.hpp"
#include "hastings/proposals/crank_nicolson.hpp"

namespace hastings {

/// The default kernel for real coordinates, built to spend few evaluations.
///
/// A survey gives a first surrogate of the target, and warm-up draws refine it. Each step is one
/// of three moves: a jump to an independent draw from the surrogate, a Crank-Nicolson walk, or a
/// much shorter creep, for places where the surrogate is too wide. Jumps get the more steps the
/// better they do. All chains take the same move, so a vectorised target is called once a step.
class Automatic : public Kernel {
 public:
  explicit Automatic(Block block = {})
      : jump_(WarpedIndependence({placeholder_law()}), {}, block),
        walk_(Warped(CrankNicolson{placeholder_law()}), {}, block),
        creep_(walk_) {}

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    const double choice = (order_.uniform() - jump_share_) / (1 - jump_share_);
    if (choice < 0) return jump_.step(chains, density);
    (choice < creep_share ? creep_ : walk_).step(chains, density);
  }

  /// A surrogate that already works needs no more draws; a poor one is worth improving.
  Needs needs() const {
    return {true, false,
            jumps_.mean() > good_rate || !surrogate_
                ? 0
                : 150 + 10 * double(surrogate_->geometry().dim())};
  }

  void start(Setup& setup) {
    const Survey survey(setup, jump_.block);
    isolated_modes_ = survey.isolated();
    surrogate_.emplace(setup.space, jump_.block, survey.peaks());
    order_ = ScalarRandom(setup.random());
    walk_.proposal.inner.step = std::min(1.0, 3 / std::sqrt(double(surrogate_->geometry().dim())));
    install();
  }

  void absorb(const Automatic& other) {
    jump_.absorb(other.jump_);
    walk_.absorb(other.walk_);
    creep_.absorb(other.creep_);
  }

  void adapt(const Epoch& epoch) {
    jump_.adapt(epoch);
    walk_.adapt(epoch);
    creep_.adapt(epoch);
    if (!epoch.warming_up) return;
    remember(jumps_, jump_.accepted, 0.3);
    remember(walks_, walk_.accepted, 0);
    remember(creeps_, creep_.accepted, 0.3);
    tune_walk();
    surrogate_->refit(epoch, jumps_.mean() < good_rate);
    install();
  }

  void describe(Plan& plan) const {
    PlanEntry entry{"Automatic", jump_.block};
    entry.set("probabilities", Vector{{jump_share_, (1 - jump_share_) * (1 - creep_share),
                                       (1 - jump_share_) * creep_share}});
    entry.set("components", double(jump_.proposal.inner.law.components().size()));
    entry.set("degrees", jump_.proposal.inner.law.components()[0].degrees());
    if (surrogate_) report(entry);
    plan.push_back(entry);
    jump_.describe(plan);
    walk_.describe(plan);
    creep_.describe(plan);
    for (auto move = plan.end() - 3; move != plan.end(); ++move) ++move->depth;
  }

 private:
  static constexpr double creep_share = 0.15, creep_size = 0.15, good_rate = 0.55;

  static void remember(Tally::Total& total, const Tally& tally, double memory) {
    if (tally.latest().count == 0) return;
    total = {memory * total.sum + tally.latest().sum, memory * total.count + tally.latest().count};
  }

  // A noisy density rejects even the shortest move, so the walk is judged against the creep.
  void tune_walk() {
    double& step = walk_.proposal.inner.step;
    const double travel = walks_.mean() * step * step / (1 + std::sqrt(1 - step * step));
    const double odds = square(jumps_.mean() / (0.5 * travel + 1e-12));
    jump_share_ = std::clamp(odds / (1 + odds), 0.05, 0.85);
    if (walk_.accepted.latest().count == 0) return;
    const double ceiling = std::clamp(creeps_.mean() / 0.85, 0.2, 1.0);
    const double target = optimal_rate(surrogate_->geometry().dim());
    const double trust = walks_.count / (walks_.count + 10);
    step = std::clamp(step * std::pow(scale_correction(walks_.mean() / ceiling, target), trust),
                      1e-100, 1.0);
  }

  void install() {
    walk_.proposal.inner.law = jump_.proposal.inner.law =
        targets::Mixture(surrogate_->components(), surrogate_->degrees());
    walk_.proposal.warp = jump_.proposal.warp = surrogate_->geometry().warp;
    creep_.proposal = walk_.proposal;
    creep_.proposal.inner.step *= creep_size;
  }

  void report(PlanEntry& entry) const {
    const Shape& shape = surrogate_->geometry().ellipsoid.shape;
    entry.set("scale", shape.standard_deviations());
    if (shape.pivots().cwiseQuotient(shape.standard_deviations()).minCoeff() < 1e-11) {
      entry.problems.push_back(
          "The draws spread along a ridge until rounding error stopped them, so the target may be "
          "improper. Check that the data or a prior identifies every parameter.");
    }
    if (isolated_modes_ > 0) {
      entry.problems.push_back(text(
          "The chains found ", isolated_modes_ + 1,
          " modes with almost no probability between them. The draws cover those, but there may be "
          "others. Start more chains from widely spread points, or rule out symmetric copies of a "
          "mode with a constraint."));
    }
  }

  Hastings<WarpedIndependence> jump_;
  Hastings<Warped<CrankNicolson>> walk_, creep_;
  std::optional<Surrogate> surrogate_;
  ScalarRandom order_;
  double jump_share_ = 0.5;
  Tally::Total jumps_{0.3, 1}, walks_{0.3, 1}, creeps_{0.85, 1};  ///< Recent acceptance.
  Index isolated_modes_ = 0;
};

}  // namespace hastings
