#pragma once
#include "hastings/kernels/scans.hpp"
#include "hastings/tuning/selection.hpp"

namespace hastings {

/// A random scan whose probabilities follow a rule between epochs, through
/// `guarded_probabilities`. A rule that returns no weights leaves them as they are.
template <class K>
class AdaptiveScan : public RandomScan<K> {
 public:
  /// If `updates` has no costs, they are counted: coordinates drawn plus evaluations made.
  AdaptiveScan(std::vector<K> kernels, SelectionRule rule, Updates updates,
               bool keep_adapting = false)
      : RandomScan<K>(std::move(kernels)),
        settings_(std::make_shared<const Settings>(
            Settings{std::move(rule), std::move(updates), keep_adapting})),
        latest_(this->kernels.size()),
        counted_(latest_) {}

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    this->step_with(chains, [&](Index k) {
      const Index before = density.evaluations.count;
      this->kernels[k].step(chains, density);
      latest_[k].sum += double(density.evaluations.count - before);
      for (const Mask active : chains.active) latest_[k].count += double(count_lanes(active));
    });
  }

  Needs needs() const {
    Needs all = RandomScan<K>::needs();
    all.include({.tunes = true,
                 .keeps_adapting = settings_->keep_adapting,
                 .warmup_ess = 100 + 4 * double(latest_.size())});
    return all;
  }

  void absorb(const AdaptiveScan& other) {
    RandomScan<K>::absorb(other);
    for (size_t k = 0; k < latest_.size(); ++k) latest_[k].add(other.latest_[k]);
  }

  void adapt(const Epoch& epoch) {
    RandomScan<K>::adapt(epoch);
    for (size_t k = 0; k < latest_.size(); ++k) counted_[k].add(std::exchange(latest_[k], {}));
    if (!epoch.warming_up && !settings_->keep_adapting) return;
    Updates updates = settings_->updates;
    if (updates.costs.size() == 0) {
      updates.costs.resize(std::ssize(counted_));
      for (size_t k = 0; k < counted_.size(); ++k) {
        updates.costs[k] =
            this->kernels[k].needs().updates + counted_[k].sum / std::max(counted_[k].count, 1.0);
      }
    }
    const Vector weights = settings_->rule(epoch, updates, this->probabilities());
    if (weights.size() == 0) return;
    this->set_probabilities(
        guarded_probabilities(this->probabilities(), weights, std::min(epoch.gain, 0.7)));
  }

  void persist(Archive& archive) {
    RandomScan<K>::persist(archive);
    archive(latest_, counted_);
  }

 private:
  struct Settings {
    SelectionRule rule;
    Updates updates;
    bool keep_adapting;
  };
  std::shared_ptr<const Settings> settings_;
  std::vector<Total> latest_, counted_;  ///< Evaluations per update: in this epoch, and before.
};

}  // namespace hastings
