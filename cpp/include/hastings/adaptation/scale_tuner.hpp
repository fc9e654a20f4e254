#pragma once
#include "hastings/adaptation/shape_updates.hpp"
#include "hastings/diagnostics/quantiles.hpp"
#include "hastings/kernels/kernel.hpp"
#include "hastings/proposals/random_walk.hpp"

namespace hastings {

/// The Metropolis acceptance rate at which a random walk travels furthest. It falls from its
/// one-dimensional value to 0.234 (Roberts, Gelman and Gilks, 1997).
inline double optimal_rate(Index dim, Increments::Family family = Increments::normal) {
  const double on_the_line = family == Increments::bactrian ? 0.30 : 0.44;
  return 0.234 + (on_the_line - 0.234) / double(dim);
}

/// What to multiply a random walk's scale by to turn `rate` into `target`. The rate is about
/// 2 Phi(-c scale), so one step goes most of the way.
inline double scale_correction(double rate, double target) {
  const double factor =
      normal_quantile(target / 2) / normal_quantile(std::clamp(rate, 1e-6, 0.97) / 2);
  return std::clamp(std::min(factor, 4 * rate / target), 0.05, 10.0);
}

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
  void observe(Real log_ratio, Mask active) {
    tally_.add(only(log_ratio > -infinity, exp(min(log_ratio, Real(0.0)))), active);
  }

  void absorb(const ScaleTuner& other) { tally_.absorb(other.tally_); }

  void adapt(double& scale, double target, const Epoch& epoch) {
    tally_.close(epoch);
    pending_.add(tally_.latest());
    if (pending_.count < 24) return;
    guard_.multiply(scale, scale_correction(std::exchange(pending_, {}).mean(), target), epoch);
  }

 private:
  Tally tally_;
  Tally::Total pending_;
  Guarded guard_;
};

}  // namespace hastings
