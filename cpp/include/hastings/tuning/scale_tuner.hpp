#pragma once
#include "hastings/kernels/kernel.hpp"
#include "hastings/tuning/optimal_rates.hpp"
#include "hastings/tuning/shape_updates.hpp"

namespace hastings {

/// A positive parameter under adaptation. After warm-up it moves by the epoch's diminishing gain,
/// and stays within a fixed factor of its value at the end of warm-up.
class Guarded {
 public:
  void multiply(double& value, double factor, const Epoch& epoch) {
    if (epoch.warming_up) {
      value = std::clamp(value * factor, 1e-150, 1e150);
      return;
    }
    if (anchor_ == 0) anchor_ = value;
    value = std::clamp(value * std::pow(factor, epoch.gain), anchor_ / guard_range,
                       anchor_ * guard_range);
  }

 private:
  double anchor_ = 0;
};

/// Steers a scale by the rate at which Metropolis's rule would accept. Under another balancing
/// function the best scale is within a few percent of that one (Agrawal et al., 2023).
class ScaleTuner {
 public:
  void observe(Real log_ratio, Mask active) { tally_.add(metropolis_rate(log_ratio), active); }

  void absorb(const ScaleTuner& other) { tally_.absorb(other.tally_); }

  void adapt(double& scale, double target, const Epoch& epoch) {
    tally_.close(epoch);
    pending_.add(tally_.latest());
    if (pending_.count < 24) return;
    guard_.multiply(scale, scale_correction(std::exchange(pending_, {}).mean(), target), epoch);
  }

 private:
  Tally tally_;
  Total pending_;
  Guarded guard_;
};

}  // namespace hastings
