// What passes between a gradient proposal and whatever tunes it.
#pragma once
#include "hastings/linear/metric.hpp"
#include "hastings/transforms/bijector.hpp"

namespace hastings {

/// The settings of a gradient proposal.
struct GradientSettings {
  Metric metric;
  double step_size = 1;
  Index steps = 1;
  Bijector bijector;
  bool jittered = false;  ///< Each chain draws its own step size around `step_size`.
  bool matched = false;   ///< See `Hamiltonian`.

  /// A trajectory is abandoned before any whitened coordinate would drift faster than this, since a
  /// user's function may fail at absurd arguments. The way back has the same speeds.
  double speed_limit = infinity;

  Index halvings = 0;  ///< The most for one trajectory. See `Hamiltonian`.
  /// Other moves reach the places that need more, so a trajectory there is simply rejected.
  bool may_give_up = false;

  /// While tuning: the lengths, in leapfrog steps and ascending, at which trajectories are
  /// measured. Every other trajectory goes on to the last of them.
  std::vector<Index> trial_lengths;
  Vector low,
      high;  ///< If given, squared jumps are measured too, of coordinates held within these.

  void persist(Archive& archive) {
    archive(metric, step_size, steps, bijector, jittered, matched, halvings, may_give_up,
            speed_limit, trial_lengths, low, high);
  }
};

struct Divergences {
  double count = 0, trajectories = 0;

  void add(const Divergences& other) { count += other.count, trajectories += other.trajectories; }

  /// More than a stray one. The mass that chains miss can be ten times the share that diverges.
  bool matter() const { return count > 1 + 2e-4 * trajectories; }
};

/// What the trajectories of an epoch did.
struct TrajectoryStatistics {
  Divergences divergences;
  double outside = 0;  ///< Trajectories that left the support.
  Vector counts,
      accepted;    ///< For each trial length: trajectories, and their Metropolis probabilities.
  Matrix squares;  ///< Squared jumps times those probabilities, a column for each trial length.
  Matrix swings;   ///< Like `squares`, of the squared distance from the middle of the range.

  TrajectoryStatistics() = default;
  explicit TrajectoryStatistics(const GradientSettings& settings)
      : counts(Vector::Zero(std::ssize(settings.trial_lengths))),
        accepted(counts),
        squares(Matrix::Zero(settings.low.size(), counts.size())),
        swings(squares) {}

  void absorb(const TrajectoryStatistics& other) {
    divergences.add(other.divergences);
    outside += other.outside;
    counts += other.counts;
    accepted += other.accepted;
    squares += other.squares;
    swings += other.swings;
  }

  void persist(Archive& archive) {
    archive(divergences, outside, counts, accepted, squares, swings);
  }
};

void describe_settings(const GradientSettings& settings, const Divergences& divergences,
                       PlanEntry& entry);

}  // namespace hastings
