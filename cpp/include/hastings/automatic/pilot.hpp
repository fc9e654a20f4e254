#pragma once
#include <array>

#include "hastings/optimise/survey.hpp"
#include "hastings/tuning/gradient_tuner.hpp"
#include "hastings/tuning/surrogate.hpp"

namespace hastings {

/// The decisions of the default kernel, `Automatic`: its surrogate, its step, and how often it
/// makes each move.
class Pilot {
 public:
  enum Move { jump, walk, creep, plain, move_count };
  using Rates = std::array<Total, move_count>;

  /// What the moves did in an epoch.
  struct Report {
    Rates accepted;
    Total outside;  ///< The share of jumps that left the support.
    const TrajectoryStatistics& trajectories;
    Divergences divergences;  ///< Since warm-up ended.
  };

  /// A creep is this much shorter than a walk.
  static constexpr double creep_size = 0.15;

  Pilot(Setup& setup, const Block& block);

  const Surrogate& surrogate() const { return surrogate_; }
  double step() const { return step_; }
  const std::optional<GradientTuner>& tuner() const { return tuner_; }  ///< Of HMC steps, if any.
  bool uses_surrogate() const { return uses_surrogate_; }
  double hmc_share() const { return hmc_share_; }
  Vector probabilities() const;  ///< Of each `Move`. HMC steps take the rest.
  Shape plain_shape() const;     ///< For a random walk in the user's own coordinates.
  Needs needs() const;
  void describe(PlanEntry& entry) const;

  void adapt(const Epoch& epoch, const Report& report);

  Pilot() = default;  ///< To be read into.
  void persist(Archive& archive) {
    archive(surrogate_, isolated_modes_, several_peaks_, whole_, may_move_, restart_, improving_,
            late_neck_, log_mass_, summit_, step_, jump_share_, recent_, next_edge_search_,
            refitted_at_, climbs_left_, tuner_, uses_surrogate_, hmc_leads_, hmc_share_,
            advantage_);
  }

 private:
  Pilot(Setup& setup, const Block& block, const Survey& survey);
  void tune(bool walked, const Epoch& epoch);
  double walk_travel() const;
  double surrogate_step_cost() const;
  double surrogate_efficiency() const;
  bool can_afford_refit(const Epoch& epoch);
  void share_out(const Epoch& epoch);
  bool found_better_mode(const Epoch& epoch);

  Surrogate surrogate_;
  Index isolated_modes_;
  bool several_peaks_, whole_, may_move_, restart_ = false, improving_ = false;
  bool late_neck_ = false;    ///< One was found only as warm-up ended, which must begin again.
  double log_mass_, summit_;  ///< Of the heaviest peak known.
  double step_, jump_share_ = 0.5;
  Rates recent_{{{0.3, 1}, {0.3, 1}, {0.85, 1}, {}}};
  Index next_edge_search_ = 0, refitted_at_ = 0, climbs_left_ = 3;
  std::optional<GradientTuner> tuner_;
  bool uses_surrogate_ = true, hmc_leads_ = false;
  double hmc_share_ = 0, advantage_ = 0;  ///< The logarithm of HMC's relative efficiency.
};

}  // namespace hastings
