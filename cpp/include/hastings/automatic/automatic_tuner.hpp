#pragma once
#include "hastings/automatic/allocation.hpp"
#include "hastings/automatic/mode_watch.hpp"
#include "hastings/fit/neck.hpp"
#include "hastings/tuning/fitted_law.hpp"
#include "hastings/tuning/gradient_tuner.hpp"

namespace hastings {

/// The next step of all chains.
struct MovePlan {
  Move move;
  double size = 1;  ///< A local step, a scale on an axis, or a multiple of the usual trajectory.
  double shrinkage = 0;  ///< See `CrankNicolson`.
  Index index = 0;       ///< Of an axis or a neck.
};

/// The decisions of the default kernel, `Automatic`: the law, the necks and the metric that its
/// moves use, their sizes and shares, and how long to go on looking for mass.
class AutomaticTuner {
 public:
  AutomaticTuner(Setup& setup, const Block& block);

  Index dim() const { return law_.geometry().dim(); }
  bool uses_law() const { return uses_law_; }
  const FittedLaw& law() const { return law_; }
  const std::vector<Neck>& necks() const { return necks_; }
  const Bijector& neck_bijector() const { return neck_bijector_; }
  JumpLimit neck_jump_limit() const;
  bool has_trajectories() const { return gradient_tuner_.has_value(); }
  GradientSettings gradient_settings() const;

  /// The range within which jumps are to be measured. It is empty after warm-up.
  const Vector& low() const { return low_; }
  const Vector& high() const { return high_; }

  MovePlan next_move(ScalarRandom& random) const;
  Needs needs() const;
  void describe(Plan& plan, const Block& block, const ByMove<double>& acceptance) const;

  void adapt(const Epoch& epoch, const ByMove<MoveRecord>& records,
             const TrajectoryStatistics& trajectories);

  AutomaticTuner() = default;  ///< To be read into.
  void persist(Archive& archive);

 private:
  AutomaticTuner(Setup& setup, const Block& block, const ModeSearch& search);

  Allocation::Prices prices() const;
  double trajectory_share() const;
  double excess_gap() const;
  bool law_can_fit(const Epoch& epoch) const;
  Ellipsoid bulk(const Bijector& bijector) const;
  Index least_steps() const;
  void tune_sizes(const ByMove<MoveRecord>& records);
  void refit_law(const Epoch& epoch, bool hit_edges);
  void look_for_necks(const Epoch& epoch);
  void scale_axes();
  void allocate(const Epoch& epoch);

  FittedLaw law_;
  std::optional<GradientTuner> gradient_tuner_;
  std::vector<Neck> necks_;
  Bijector neck_bijector_;
  ModeWatch modes_;
  Allocation allocation_;
  ByMove<MoveRecord> recent_;  ///< Earlier epochs count for less.
  ScalarRandom random_;
  Block block_;
  Vector low_, high_, axis_scales_;
  double local_step_, axis_factor_ = 1;
  double value_cost_;
  /// Counted operations of all chains: so far, and when these were last done.
  double work_ = 0, work_at_refit_ = 0, work_at_neck_search_ = 0;
  Index chains_, width_, next_edge_search_ = 0;
  Index returns_left_ = 3;  ///< To warm-up, each of which discards the draws.
  double settled_gap_ = 0;  ///< The excess gap when warm-up ended.
  bool uses_law_ = true, missed_mass_ = false;
};

}  // namespace hastings
