#pragma once
#include "hastings/fit/metric_fit.hpp"
#include "hastings/kernels/stages.hpp"
#include "hastings/optimise/peak.hpp"
#include "hastings/proposals/gradient_settings.hpp"

namespace hastings {

/// The settings of a gradient proposal that are given. The rest are learned.
struct StrideOptions {
  std::optional<double> step_size;
  std::optional<Index> steps;
  std::optional<Shape> shape;  ///< Of a fixed metric, in the target's own coordinates.
  MetricKind metric = MetricKind::best;
  bool trajectories = true;  ///< False for proposals that always take one step.

  void persist(Archive& archive) { archive(step_size, steps, shape, metric, trajectories); }
};

/// What a step costs besides the target, in arithmetic operations for each coordinate: its random
/// numbers, and storing and diagnosing its draw.
inline constexpr double draw_cost = 300;

/// Learns a metric, a step size and a number of steps from all chains, during warm-up.
///
/// The step size aims at an acceptance rate. The number
/// of steps is the one that gives the slowest coordinates the most effective draws for the counted
/// cost, judged from the squared jumps measured along the way.
class GradientTuner {
 public:
  /// `peak` is a first guess at the target's shape. It is not used if the metric is fixed.
  GradientTuner(const Setup& setup, const Block& block, StrideOptions options, const Peak& peak);

  /// Searches for the target's modes if the metric is to be learned.
  static GradientTuner from_mode_search(Setup& setup, const Block& block,
                                        const StrideOptions& options);

  const GradientSettings& settings() const { return settings_; }
  Needs needs() const;

  double step_cost(double steps) const;

  /// `bijector` is the one to go on in.
  void adapt(const Epoch& epoch, const TrajectoryStatistics& statistics, const Bijector& bijector);

  GradientTuner() = default;  ///< To be read into.
  void persist(Archive& archive) {
    archive(options_, block_, settings_, value_cost_, leapfrog_cost_, epochs_, settled_);
  }

 private:
  double goal() const;  ///< The acceptance rate to aim for.
  Index best_trial(const TrajectoryStatistics& statistics, const Matrix& cloud);
  void tune_step(const TrajectoryStatistics& statistics, Index trial);
  void refit(const Epoch& epoch, const Matrix& states, const Bijector& bijector);
  void set_trial_lengths(bool learning);

  StrideOptions options_;
  Block block_;
  GradientSettings settings_;
  double value_cost_, leapfrog_cost_;
  Index epochs_ = 0;
  bool settled_ = false;
};

}  // namespace hastings
