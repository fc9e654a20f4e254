#pragma once
#include "hastings/automatic/allocation.hpp"
#include "hastings/optimise/mode_search.hpp"
#include "hastings/tuning/fitted_law.hpp"
#include "hastings/tuning/gradient_tuner.hpp"

namespace hastings {

/// The next step of all chains.
struct MovePlan {
  Move move;
  double size = 1;  ///< A local step, a scale on an axis, or a multiple of the usual trajectory.
  double shrinkage = 0;  ///< See `CrankNicolson`.
  Index axis = 0;
};

/// The decisions of the default kernel, `Automatic`: the law and the metric that its moves use,
/// their sizes and shares, and how long to go on looking for mass.
class AutomaticTuner {
 public:
  AutomaticTuner(Setup& setup, const Block& block);

  Index dim() const { return law_.geometry().dim(); }
  bool uses_law() const { return uses_law_; }
  const FittedLaw& law() const { return law_; }
  const std::optional<GradientTuner>& gradient_tuner() const { return gradient_tuner_; }

  /// The range within which jumps are to be measured. It is empty after warm-up.
  const Vector& low() const { return low_; }
  const Vector& high() const { return high_; }

  MovePlan next_move(ScalarRandom& random) const;
  Needs needs() const;
  void describe(Plan& plan, const Block& block, const ByMove<double>& acceptance) const;

  /// `divergences` are those since warm-up ended.
  void adapt(const Epoch& epoch, const ByMove<MoveRecord>& records,
             const TrajectoryStatistics& trajectories, const Divergences& divergences);

  AutomaticTuner() = default;  ///< To be read into.
  void persist(Archive& archive);

 private:
  AutomaticTuner(Setup& setup, const Block& block, const ModeSearch& search);

  Allocation::Prices prices() const;
  bool trajectories_lead() const;
  bool law_is_poor() const;
  void tune_sizes(const ByMove<MoveRecord>& records);
  void refit_law(const Epoch& epoch, bool hit_edges);
  void scale_axes();
  void allocate(const Epoch& epoch);
  bool found_better_mode(const Epoch& epoch);

  FittedLaw law_;
  std::optional<GradientTuner> gradient_tuner_;
  Allocation allocation_;
  ByMove<MoveRecord> recent_;  ///< Earlier epochs count for less.
  Block block_;
  Vector low_, high_, axis_scales_;
  double local_step_, axis_factor_ = 1;
  double value_cost_;
  double work_ = 0, work_at_refit_ = 0;  ///< Counted operations of all chains in warm-up.
  Index chains_, next_edge_search_ = 0;
  bool whole_, uses_law_ = true;

  Index isolated_modes_, climbs_left_ = 3;
  bool may_move_, restart_ = false;
  double log_mass_, summit_;  ///< Of the heaviest peak known.
};

}  // namespace hastings
