#pragma once
#include "hastings/automatic/pilot.hpp"
#include "hastings/proposals/crank_nicolson.hpp"
#include "hastings/proposals/hamiltonian.hpp"
#include "hastings/proposals/random_walk.hpp"
#include "hastings/tuning/independence_rule.hpp"

namespace hastings {

/// The default kernel for real coordinates, built to spend few evaluations.
///
/// A survey gives a first surrogate of the target, and warm-up draws refine it. Each step is one
/// of four Hastings moves: a jump to an independent draw from the surrogate; a Crank-Nicolson
/// walk; a much shorter creep, for places where the surrogate is too wide; or a plain random
/// walk, which relies on no transformation. All chains make the same move, so a vectorised target
/// is called once a step. If the surrogate has bends or parts, a tenth of the jumps ignore them.
///
/// If the target has a gradient, an HMC step competes with those moves during warm-up,
/// and takes over if it gives more for its counted cost.
class Automatic : public Kernel {
 public:
  explicit Automatic(Block block = {})
      : jump_(FittedIndependence(), {}, block),
        reach_(jump_),
        walk_(OnSurrogate<CrankNicolson>(), {}, block),
        creep_(walk_),
        plain_(RandomWalk(Shape::isotropic(1, 1)), {}, block),
        hmc_(Hamiltonian({Shape::isotropic(1, 1)}), {}, block) {}

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    double choice = order_.uniform();
    if ((choice -= hmc_share_) < 0) return hmc_.step(chains, density);
    if ((choice -= probabilities_[Pilot::jump]) < 0) {
      return jump_.step(chains, density, [&](auto, auto, Real log_ratio, Mask active) {
        outside_.add(only(log_ratio == -infinity, 1.0), active);
      });
    }
    if ((choice -= reach_share_) < 0) return reach_.step(chains, density);
    if ((choice -= probabilities_[Pilot::creep]) < 0) return creep_.step(chains, density);
    if (choice < probabilities_[Pilot::walk]) return walk_.step(chains, density);
    plain_.step(chains, density);
  }

  Needs needs() const { return pilot_->needs(); }

  void start(Setup& setup) {
    pilot_ = std::make_shared<Pilot>(setup, jump_.block);
    order_ = ScalarRandom(setup.random());
    install();
  }

  void absorb(const Automatic& other) {
    jump_.absorb(other.jump_);
    reach_.absorb(other.reach_);
    walk_.absorb(other.walk_);
    creep_.absorb(other.creep_);
    plain_.absorb(other.plain_);
    hmc_.absorb(other.hmc_);
    outside_.absorb(other.outside_);
  }

  void adapt(const Epoch& epoch) {
    const auto close = [&](auto& move) { return move.adapt(epoch), move.accepted.latest(); };
    const Pilot::Rates accepted{close(jump_), close(walk_), close(creep_), close(plain_)};
    outside_.close(epoch);
    reach_.adapt(epoch);
    hmc_.adapt(epoch);
    pilot_->adapt(
        epoch, {accepted, outside_.latest(), hmc_.proposal.latest(), hmc_.proposal.divergences()});
    if (epoch.warming_up) install();
  }

  void describe(Plan& plan) const {
    pilot_->describe(plan.emplace_back(PlanEntry{"Automatic", jump_.block}));
    describe_inside(plan, jump_, walk_, creep_, plain_);
    if (pilot_->tuner()) describe_inside(plan, hmc_);
  }

  void persist(Archive& archive) {
    archive(jump_, reach_, walk_, creep_, plain_, hmc_, pilot_, probabilities_, hmc_share_,
            reach_share_, order_, outside_);
  }

 private:
  void install() {
    probabilities_ = pilot_->probabilities();
    hmc_share_ = pilot_->hmc_share();
    plain_.proposal.shape = pilot_->plain_shape();
    if (pilot_->tuner()) hmc_.proposal.install(pilot_->tuner()->settings());
    if (!pilot_->uses_surrogate()) return;
    const targets::Mixture law = law_of(pilot_->surrogate());
    jump_.proposal.install(pilot_->surrogate(), law);
    walk_.proposal.install(pilot_->surrogate(), law);
    walk_.proposal.innermost().step = pilot_->step();
    creep_.proposal = walk_.proposal;
    creep_.proposal.innermost().step *= Pilot::creep_size;
    const Surrogate& surrogate = pilot_->surrogate();
    reach_share_ = surrogate.envelope().empty() ? 0 : 0.1 * probabilities_[Pilot::jump];
    if (reach_share_ == 0) return;
    probabilities_[Pilot::jump] -= reach_share_;
    reach_.proposal.bijector = surrogate.geometry().bijector;
    reach_.proposal.fence = surrogate.fence();
    reach_.proposal.innermost().law = targets::Mixture(surrogate.envelope(), 3);
  }

  Hastings<FittedIndependence> jump_, reach_;
  Hastings<OnSurrogate<CrankNicolson>> walk_, creep_;
  Hastings<RandomWalk> plain_;
  Hastings<Hamiltonian> hmc_;
  std::shared_ptr<Pilot> pilot_;  ///< Shared by the batches, and changed only between epochs.
  Vector probabilities_;
  double hmc_share_ = 0, reach_share_ = 0;
  ScalarRandom order_;
  Tally outside_;
};

}  // namespace hastings
