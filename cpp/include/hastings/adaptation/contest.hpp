#pragma once
#include "hastings/kernels/scans.hpp"

namespace hastings {

/// A favourite kernel and a challenger, each of which moves the whole state. In warm-up the one
/// that travels further per evaluation wins most of the evaluations. All chains take the same.
template <class K>
class Contest : public Scan<K> {
 public:
  Contest(K favourite, K challenger) : Scan<K>({std::move(favourite), std::move(challenger)}) {}

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    const Index k = order_.uniform() < challenges_;
    if (!judging_) return this->kernels[k].step(chains, density);
    before_ = chains.points;
    const Index spent = density.evaluations.count;
    this->kernels[k].step(chains, density);
    latest_[k].evaluations += double(density.evaluations.count - spent);
    for (Index pack = 0; pack < chains.packs(); ++pack) {
      for (Index i = 0; i < before_.dim(); ++i) {
        latest_[k].travel[i] += reduce_add(
            only(chains.active[pack], square(chains.points[pack][i] - before_[pack][i])));
      }
    }
  }

  Needs needs() const {
    Needs all = this->needs_of([&](size_t k) { return k ? challenges_ : 1 - challenges_; });
    all.restart = this->kernels[0].needs().restart;
    return all;
  }

  /// Only the favourite may move the starts.
  void start(Setup& setup) {
    this->kernels[0].start(setup);
    const bool may_move = std::exchange(setup.may_move, false);
    this->kernels[1].start(setup);
    setup.may_move = may_move;
    order_ = ScalarRandom(setup.random());
    judging_ = setup.warms_up;
    latest_.fill({Vector::Zero(setup.space.dim)});
    recent_ = latest_;
    give_challenger(0.3);
  }

  void absorb(const Contest& other) {
    Scan<K>::absorb(other);
    for (const int k : {0, 1}) latest_[k].add(other.latest_[k], 1);
  }

  void adapt(const Epoch& epoch) {
    Scan<K>::adapt(epoch);
    judging_ = epoch.more_warmup;
    if (!epoch.warming_up || epoch.draws.size() == 0) return;
    for (const int k : {0, 1}) {
      latest_[k].add(recent_[k], 0.5);
      recent_[k] = std::exchange(latest_[k], {Vector::Zero(before_.dim())});
    }
    if (recent_[1].evaluations < double(16 * before_.dim())) return;
    const Matrix cloud = epoch.draws.cloud(Space{before_.dim()}.listed({}), 1000);
    const Vector variances = (cloud.colwise() - mean_of(cloud)).rowwise().squaredNorm();
    const double odds = square(recent_[0].cost(variances) / recent_[1].cost(variances));
    if (odds >= 0) give_challenger(std::clamp(1 - 1 / (1 + odds), 0.01, 0.9));
  }

  void describe(Plan& plan) const {
    PlanEntry entry{"Contest"};
    entry.set("probabilities", Vector{{1 - challenges_, challenges_}});
    this->describe_as(std::move(entry), plan);
  }

 private:
  struct Record {
    Vector travel;  ///< The squared jumps of each coordinate.
    double evaluations = 0;

    void add(const Record& other, double weight) {
      travel += weight * other.travel, evaluations += weight * other.evaluations;
    }

    /// In proportion to the evaluations that crossing the target takes.
    double cost(const Vector& variances) const {
      return evaluations * variances.cwiseQuotient(travel + 1e-6 * variances).sum();
    }
  };

  /// Turns a share of the evaluations into a share of the steps.
  void give_challenger(double share) {
    const double steps = share / this->kernels[1].needs().updates;
    challenges_ = steps / (steps + (1 - share) / this->kernels[0].needs().updates);
  }

  double challenges_ = 0;
  bool judging_ = true;
  ScalarRandom order_;
  Points before_;
  std::array<Record, 2> latest_, recent_;
};

}  // namespace hastings
