#pragma once
#include "hastings/automatic/moves.hpp"
#include "hastings/kernels/kernel.hpp"

namespace hastings {

/// Gathers a `MoveRecord` from the lanes of a batch.
class MoveTally {
 public:
  /// Jumps are measured in coordinates held between `low` and `high`, if those are not empty.
  void add(ConstCoordinates x, ConstCoordinates y, Real log_ratio, Mask active, const Vector& low,
           const Vector& high) {
    const Real alpha = only(active, metropolis_rate(log_ratio));
    accepted_.add(alpha, active);
    if (low.size() == 0) return;
    travel_.resize(low.size(), Real(0.0));
    outside_ += double(count_lanes(active & (log_ratio == -infinity)));
    const Mask possible = alpha > 0.0;
    for (Index i = 0; i < low.size(); ++i) {
      const auto held = [&](Real value) { return clip(value, Real(low[i]), Real(high[i])); };
      travel_[i] += only(possible, alpha * square(held(y[i]) - held(x[i])));
    }
  }

  void add_gradients(Index count) { gradients_ += double(count); }

  void absorb(const MoveTally& other) {
    accepted_.absorb(other.accepted_);
    outside_ += other.outside_;
    gradients_ += other.gradients_;
    travel_.resize(std::max(travel_.size(), other.travel_.size()), Real(0.0));
    for (size_t i = 0; i < other.travel_.size(); ++i) travel_[i] += other.travel_[i];
  }

  MoveRecord close(const Epoch& epoch, Index dim) {
    accepted_.close(epoch);
    MoveRecord record{accepted_.latest(), std::exchange(outside_, 0), std::exchange(gradients_, 0),
                      Vector::Zero(dim)};
    for (size_t i = 0; i < travel_.size(); ++i) record.travel[i] = reduce_add(travel_[i]);
    travel_.clear();
    return record;
  }

  double acceptance() const { return accepted_.overall().mean(); }  ///< Since warm-up ended.

  void persist(Archive& archive) { archive(accepted_, outside_, gradients_, travel_); }

 private:
  Tally accepted_;
  double outside_ = 0, gradients_ = 0;
  std::vector<Real> travel_;
};

}  // namespace hastings
