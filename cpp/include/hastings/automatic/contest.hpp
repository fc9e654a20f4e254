#pragma once
#include "hastings/kernels/scans.hpp"

namespace hastings {

/// A favourite kernel, and a sweep of single coordinates that takes over where it is cheaper.
///
/// The favourite's jumps say little about how fast it mixes, so warm-up's effective size is set
/// against what the sweep's own jumps promise. All chains take the same kernel at each step.
template <class K>
class Contest : public Scan<K> {
 public:
  Contest(K favourite, K sweep) : Scan<K>({std::move(favourite), std::move(sweep)}) {}

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    const bool sweeps = order_.uniform() < sweep_probability_;
    const Index spent = density.evaluations.count;
    if (sweeps && judging_) before_ = chains.points;
    this->kernels[sweeps].step(chains, density);
    latest_.evaluations += double(density.evaluations.count - spent);
    for (Index pack = 0; pack < chains.packs() && sweeps && judging_; ++pack) {
      latest_.sweeps += double(count_lanes(chains.active[pack]));
      for (Index i = 0; i < before_.dim(); ++i) {
        latest_.travel[i] += reduce_add(
            only(chains.active[pack], square(chains.points[pack][i] - before_[pack][i])));
      }
    }
  }

  Needs needs() const {
    Needs all = this->kernels[0].needs();
    all.updates = std::lerp(all.updates, this->kernels[1].needs().updates, sweep_probability_);
    return all;
  }

  /// Only the favourite may move the starts.
  void start(Setup& setup) {
    this->kernels[0].start(setup);
    judging_ = contested_ = !setup.costs.has_gradient || setup.space.dim <= most_against_gradients;
    const bool may_move = std::exchange(setup.may_move, false);
    if (contested_) this->kernels[1].start(setup);
    setup.may_move = may_move;
    order_ = ScalarRandom(setup.random());
    recent_ = latest_ = {Vector::Zero(setup.space.dim)};
  }

  void absorb(const Contest& other) {
    Scan<K>::absorb(other);
    latest_.add(other.latest_, 1);
  }

  void adapt(const Epoch& epoch) {
    if (!contested_) return this->kernels[0].adapt(epoch);
    Scan<K>::adapt(epoch);
    judging_ = epoch.more_warmup;
    const Index dim = latest_.travel.size();
    latest_.add(recent_, 0.7);  // About the span of the epoch's draws.
    recent_ = std::exchange(latest_, {Vector::Zero(dim)});
    if (!epoch.warming_up || epoch.draws.size() == 0) return;
    const double odds = square(recent_.evaluations / epoch.ess / sweep_cost(epoch.draws));
    const double share = odds > 1 ? std::min(odds / (1 + odds), largest_share) : 0;
    const Needs favourite = this->kernels[0].needs();
    const double favourite_cost = std::max({1.0, favourite.updates, favourite.leapfrog_steps});
    sweep_probability_ = share / (share + (1 - share) * double(dim) / favourite_cost);
  }

  void describe(Plan& plan) const {
    if (!contested_) return this->kernels[0].describe(plan);
    PlanEntry entry{"Contest"};
    entry.set("probabilities", Vector{{1 - sweep_probability_, sweep_probability_}});
    this->describe_as(std::move(entry), plan);
  }

  void persist(Archive& archive) {
    Scan<K>::persist(archive);
    archive(sweep_probability_, contested_, judging_, order_, latest_, recent_);
  }

 private:
  static constexpr double largest_share = 0.75;  // Of the evaluations, in case the sweep deceives.

  // The worst of many coordinates, in the tails too, mixes this much worse than the jumps say.
  static constexpr double overhead = 3;
  // Gradients lose to a sweep only at jumps, which is not worth setting one up for beyond this.
  static constexpr Index most_against_gradients = 256;

  struct Record {
    Vector travel;  ///< The sweep's squared jumps, by coordinate.
    double sweeps = 0, evaluations = 0;

    void add(const Record& other, double weight) {
      travel += weight * other.travel;
      sweeps += weight * other.sweeps;
      evaluations += weight * other.evaluations;
    }

    void persist(Archive& archive) { archive(travel, sweeps, evaluations); }
  };

  /// Evaluations per effective draw, if each coordinate were an autoregression. Until there is
  /// a record, as if they were independent.
  double sweep_cost(const Draws& draws) const {
    const double dim = double(draws.width());
    if (recent_.sweeps < 30) return overhead * 3 * dim;
    const Matrix cloud = draws.cloud(Space{draws.width()}.listed({}), 1000);
    const Eigen::ArrayXd variances = mean_of((cloud.colwise() - mean_of(cloud)).cwiseAbs2());
    const double slowness =
        (variances / (recent_.travel.array() / recent_.sweeps + 1e-6 * variances)).mean();
    return overhead * dim * std::max(4 * slowness - 1, 2.0);
  }

  double sweep_probability_ = 0;
  bool contested_ = true;
  bool judging_ = true;
  ScalarRandom order_;
  Points before_;
  Record latest_, recent_;
};

}  // namespace hastings
