#pragma once
#include "hastings/automatic/automatic_tuner.hpp"
#include "hastings/automatic/move_tally.hpp"
#include "hastings/proposals/axis_walk.hpp"
#include "hastings/proposals/crank_nicolson.hpp"
#include "hastings/proposals/dilation.hpp"
#include "hastings/proposals/hamiltonian.hpp"
#include "hastings/tuning/independence_rule.hpp"

namespace hastings {

/// The default kernel for real coordinates. Each step is one `Move`, chosen at random, so the
/// kernel is reversible. All chains make the same move, so a vectorised target is called once a
/// step. The `AutomaticTuner` sets the moves, and how often each is made.
class Automatic : public Kernel {
 public:
  explicit Automatic(Block block = {})
      : independence_(FittedIndependence(), {}, block),
        crank_nicolson_(OnFittedLaw<CrankNicolson>(), {}, block),
        axis_walk_(AxisWalk(), {}, block),
        dilation_(Transformed(Dilation()), {}, block),
        hamiltonian_(Hamiltonian({Shape::isotropic(1, 1)}), {}, block) {}

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    const MovePlan plan = tuner_->next_move(order_);
    MoveTally& tally = tallies_[plan.move];
    const auto observe = [&](ConstCoordinates x, ConstCoordinates y, Real log_ratio, Mask active) {
      tally.add(x, y, log_ratio, active, tuner_->low(), tuner_->high());
    };
    switch (plan.move) {
      case Move::independent:
        return independence_.step(chains, density, observe);
      case Move::local:
      case Move::short_local:
        crank_nicolson_.proposal.inner.step = plan.size;
        crank_nicolson_.proposal.inner.shrinkage = plan.shrinkage;
        return crank_nicolson_.step(chains, density, observe);
      case Move::along_axis:
        axis_walk_.proposal = {plan.index, plan.size};
        return axis_walk_.step(chains, density, observe);
      case Move::dilation:
        dilation_.proposal.inner.neck = &tuner_->necks()[plan.index];
        return dilation_.step(chains, density, observe);
      default:
        hamiltonian_.proposal.prolong_next(Index(plan.size));
        hamiltonian_.step(chains, density, observe);
        tally.add_gradients(hamiltonian_.proposal.gradients_awaited());
    }
  }

  Needs needs() const { return tuner_->needs(); }

  void start(Setup& setup) {
    tuner_ = std::make_shared<AutomaticTuner>(setup, independence_.block);
    order_ = ScalarRandom(setup.random());
    install();
  }

  void declare(Declared& declared) {
    axis_walk_.declare(declared);
    if (tuner_->has_trajectories()) hamiltonian_.declare(declared);
  }

  void absorb(const Automatic& other) {
    for (const Move move : all_moves) tallies_[move].absorb(other.tallies_[move]);
    hamiltonian_.absorb(other.hamiltonian_);
  }

  void adapt(const Epoch& epoch) {
    ByMove<MoveRecord> records;
    for (const Move move : all_moves) records[move] = tallies_[move].close(epoch, tuner_->dim());
    hamiltonian_.adapt(epoch);
    tuner_->adapt(epoch, records, hamiltonian_.proposal.latest());
    if (epoch.warming_up) install();
  }

  void describe(Plan& plan) const {
    ByMove<double> acceptance;
    std::ranges::transform(tallies_, acceptance.begin(), &MoveTally::acceptance);
    tuner_->describe(plan, independence_.block, acceptance);
    if (tuner_->has_trajectories()) describe_inside(plan, hamiltonian_);
  }

  void persist(Archive& archive) {
    archive(independence_, crank_nicolson_, dilation_, hamiltonian_, tuner_, order_);
    for (MoveTally& tally : tallies_) archive(tally);
  }

 private:
  void install() {
    if (tuner_->has_trajectories()) hamiltonian_.proposal.install(tuner_->gradient_settings());
    dilation_.proposal.bijector = tuner_->neck_bijector();
    dilation_.proposal.jump_limit = tuner_->neck_jump_limit();
    if (!tuner_->uses_law()) return;
    independence_.proposal.install(tuner_->law());
    crank_nicolson_.proposal.install(tuner_->law());
  }

  Hastings<FittedIndependence> independence_;
  Hastings<OnFittedLaw<CrankNicolson>> crank_nicolson_;
  Hastings<AxisWalk> axis_walk_;
  Hastings<Transformed<Dilation>> dilation_;
  Hastings<Hamiltonian> hamiltonian_;
  /// Shared by the batches, and changed only between epochs.
  std::shared_ptr<AutomaticTuner> tuner_;
  ByMove<MoveTally> tallies_;
  ScalarRandom order_;
};

}  // namespace hastings
