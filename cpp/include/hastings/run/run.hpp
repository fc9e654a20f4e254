#pragma once
#include "hastings/run/evaluator.hpp"
#include "hastings/run/options.hpp"
#include "hastings/run/result.hpp"
#include "hastings/run/schedule.hpp"
#include "hastings/run/snapshot.hpp"

namespace hastings {

struct Progress {
  bool warming_up;
  double fraction;  ///< Of the present phase: exact if its length is given, else an estimate.
  Index evaluations;
};

/// The driver. A run is a sequence of epochs. Only between them does the kernel learn, and the
/// `Schedule` decide whether warm-up is over and whether to stop. Their ends depend on counts and
/// never on the clock, so neither threads nor pauses change a draw.
class Run {
 public:
  using Observer = std::function<void(const Progress&)>;

  /// `init` has one column, which is dispersed, or, if not `dispersed`, one for each chain.
  Run(std::unique_ptr<ChainSet> chain_set, Space space, Matrix init, bool dispersed,
      Options options);

  bool finished() const { return schedule_.finished(); }

  /// Runs to the end, or to `max_time`. Calls `observer` on this thread several times a second;
  /// it may throw to stop the run. A run that was stopped in any way can go on.
  void finish(const Observer& observer = nullptr);

  /// Takes at most `steps` steps of every chain.
  void advance(Index steps);

  Progress progress() const;
  const Draws& draws() const { return recorder_.draws; }

  /// The draws so far, and what is wrong with them. Unless `judged`, an unfinished run is not
  /// diagnosed.
  Result result(bool judged = true) const;

  /// False in the midst of a step or a decision, or if an exception has cut one short.
  bool at_rest() const { return at_rest_; }

  /// Of the present moment if the run is at rest, and otherwise of a recent one.
  std::shared_ptr<const Snapshot> snapshot();

  /// What has been evaluated since `snapshot`, apart from steps.
  std::string journal();

  Witnesses witnesses() const;

  /// Takes up a run that had the same target, kernel and options. `draws` and `last_step` are from
  /// its `result`. Those made since the snapshot are made again, whatever `max_time` is.
  void restore(std::shared_ptr<const Snapshot> snapshot, std::string_view journal, Draws draws,
               Index last_step);

  /// Sets a new goal: `draws` in all, or else `ess`. Once begun, sampling never reverts to warm-up.
  void extend(std::optional<Index> draws, double ess);

  /// For draws whose snapshot cannot be read. The run warms up afresh, and then adds to them.
  void inherit(Draws draws, Index thin, Index last_step);
  bool inheriting() const { return inherited_.has_value(); }

  /// Called on this thread within steps that take long. It may throw, and must not use the run.
  std::function<void()> interrupt;

  /// Persists whatever state the caller keeps, at the same moments as the run's own.
  std::function<void(Archive&)> companion;

  /// Checks whatever the caller will derive from the draws. If the run `may_go_on`, it is asked
  /// only once they pass, and only the shortfall is read.
  std::function<DerivedDiagnosis(const Result& draws, Criteria, bool may_go_on)> diagnose_derived;

 private:
  struct Snapshots {
    std::shared_ptr<const Snapshot> latest;
    double seconds;  ///< That one takes.
    bool is_current = true;
    /// A snapshot's draws are always the first of the recorder's, so a run that has one beyond its
    /// start takes another whenever an epoch ends. A run that is over in a blink is simply
    /// repeated.
    bool at_each_epoch = false;
    Index reached = 0;  ///< The last step before the run was restored.
  };

  bool holds_whole_states() const { return recorder_.widest().width() == space_->dim; }

  // run.cpp: stepping.
  void take_steps(Index count);
  void decide();

  // epochs.cpp: what is done between epochs.
  Recorder fresh_recorder(const Block& keep, Index thin = 1) const;
  Setup setup_at(Matrix starts, std::uint64_t seed);
  void start();
  void restart();
  void restart_stragglers();
  void adapt(bool warmed_up, bool more_warmup);
  void end_warmup_epoch();
  void begin_sampling(double steps_per_effective_draw);
  void resume_sampling();
  void end_sampling_epoch();
  /// `afresh`, the draws so far do not count as warm-up.
  void return_to_warmup(bool afresh);

  // review.cpp: what the draws show.
  Result recorded() const;
  /// Adds what is wrong with the coordinates that are not held, and which of them are constant.
  void examine_digests(std::vector<Finding>& findings) const;
  Review examine_draws(StoppingRule& rule, bool stop_at_a_failure) const;
  void review();
  double least_ess_left_out() const;
  Block tails_to_check() const;
  void check_tails();
  Review final_review() const;
  std::vector<std::string> problems_with_draws(const Review& review) const;

  // resume.cpp: snapshots.
  void persist(Archive& archive);
  void take_snapshot();
  void recover();

  std::unique_ptr<ChainSet> chain_set_;
  std::shared_ptr<const Space> space_;
  Options options_;  ///< As given. The schedule has the present goal.
  bool dispersed_;
  Index chains_;

  Schedule schedule_;
  Evaluator evaluator_;
  Recorder recorder_;
  std::optional<Recorder> inherited_;
  std::vector<std::pair<Index, Plan>> history_;

  StoppingRule stopping_rule_;
  Review review_;
  bool one_start_ = false;  ///< All chains began with the same integers.
  std::optional<Index> improper_tail_, noisy_tail_;

  Snapshots snapshots_;
  bool at_rest_ = true, out_of_time_ = false;
  double seconds_per_step_ = 0;
};

}  // namespace hastings
