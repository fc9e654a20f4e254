#pragma once
#include "hastings/kernels/stages.hpp"
#include "hastings/run/options.hpp"
#include "hastings/run/recorder.hpp"
#include "hastings/stopping/stopping_rule.hpp"

namespace hastings {

/// Where a run is, how long its next epoch lasts, how much is stored, and when each phase ends.
/// It sees only counts, what the kernel needs and reviews of the draws: no chain, and no clock.
///
/// Each `plan_` function sets the end of the next epoch, and makes room for it in the recorder.
class Schedule {
 public:
  /// A run on a `cheap` target is given longer to converge.
  Schedule(const Options& options, Index chains, Index dim, bool cheap)
      : goal_{options.ess, options.draws, options.warmup},
        thin_(options.thin),
        chains_(chains),
        dim_(dim),
        cheap_(cheap) {}

  bool started() const { return now_.phase != Phase::created; }
  bool warming_up() const { return now_.phase <= Phase::warmup; }
  bool finished() const { return now_.phase == Phase::finished; }
  bool has_warmup() const { return goal_.warmup != 0; }
  bool has_fixed_length() const { return goal_.draws.has_value(); }
  bool over_budget() const { return now_.over_budget; }
  const Needs& needs() const { return now_.needs; }

  Index steps() const { return now_.steps; }  ///< Of each chain, as are all steps here.
  Index warmup_steps() const { return warming_up() ? now_.steps : now_.sampling_start; }
  Index steps_left_in_epoch() const { return now_.epoch_end - now_.steps; }

  /// What the draws of the present phase must reach, if they are `thin` steps apart.
  Criteria criteria(Index thin = 1) const;

  double wanted_ess() const { return goal_.ess; }

  /// See `Progress`. Each chain holds this many `draws`.
  double fraction_done(const Review& review, Index draws) const;

  void set_goal(std::optional<Index> draws, double ess) { goal_.draws = draws, goal_.ess = ess; }
  void note_steps(Index count) { now_.steps += count; }
  void note_needs(const Needs& needs);
  void note_review() { now_.reviewed_at = now_.steps; }
  void note_restart() { now_.restarted_at = now_.steps; }

  /// The gain of one more adaptation after warm-up. See `Epoch`.
  double next_gain();

  void begin_warmup() { now_.phase = Phase::warmup; }
  void plan_warmup(Recorder& recorder);
  bool may_prolong_warmup(const Review& review) const;
  bool wants_more_warmup(const Review& review) const;

  void begin_sampling();

  /// `steps_per_effective_draw` is as measured in warm-up, or 0 if unknown.
  void plan_first_sampling(Recorder& recorder, double steps_per_effective_draw);
  void plan_more_sampling(Recorder& recorder, const Review& review);

  /// Goes on sampling after the recorder's draws, with a fresh budget and no return to warm-up.
  void resume_sampling(Recorder& recorder, const Needs& needs);

  /// Sampling has gone far worse than warm-up promised, so the chains have found something that
  /// the kernel was not tuned for. The draws so far then serve as more warm-up.
  bool worth_retuning(const Review& review) const;
  bool may_return_to_warmup() const { return !goal_.warmup && now_.steps < now_.budget / 2; }

  bool goal_met(const Draws& draws, const Review& review) const;

  /// Whether a run that is short of its goal stops all the same. `over_budget` then tells why.
  bool give_up(const Draws& draws, const Review& review);

  void finish() { now_.phase = Phase::finished; }

  /// Back to before the start, with the same goal.
  void rewind() { now_ = {}; }

  void persist(Archive& archive) { archive(goal_, now_); }

 private:
  enum class Phase { created, warmup, sampling, finished };

  /// As in `Options`, until an extension changes it.
  struct Goal {
    double ess;
    std::optional<Index> draws, warmup;
  };

  struct Position {
    Phase phase = Phase::created;
    Needs needs;
    Index steps = 0, epoch_end = 0, sampling_start = 0;
    Index reviewed_at = 0, restarted_at = 0, extended_at = 0;
    Index budget = 0;  ///< The step after which a run that has not converged stops.
    Index late_adaptations = 0;
    Index least_storage = 0;    ///< Draws of each chain.
    double expected_steps = 0;  ///< Of sampling, as warm-up promised.
    bool over_budget = false;
  };

  Index sampled() const { return now_.steps - now_.sampling_start; }
  Index least_sampling() const;

  /// Epochs lengthen, so adaptation becomes rare (Chimisov, Latuszynski and Roberts, 2018).
  Index adaptive_epoch() const;

  /// The most draws per chain to hold, if thinning is ours to choose.
  Index storage_limit(const Recorder& recorder, double ess) const;

  /// For about this many steps, unless the length is fixed.
  void plan_sampling(Recorder& recorder, double wanted);

  Goal goal_;
  Position now_;
  std::optional<Index> thin_;
  Index chains_, dim_;
  bool cheap_;
};

}  // namespace hastings
