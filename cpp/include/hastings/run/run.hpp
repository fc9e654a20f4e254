#pragma once
#include "hastings/run/ensemble.hpp"
#include "hastings/run/options.hpp"
#include "hastings/run/result.hpp"

namespace hastings {

struct Progress {
  bool warming_up;
  double fraction;  ///< Of the present phase: exact if its length is given, else an estimate.
  Index evaluations;
};

/// The driver. A run is a sequence of epochs, and decides only between them: whether warm-up is
/// over, what the kernel learns, whether to stop. Their ends depend on counts and never on the
/// clock, so neither threads nor pauses change a draw.
class Run {
 public:
  using Observer = std::function<void(const Progress&)>;

  /// `init` has one column, which is dispersed, or, if not `dispersed`, one for each chain.
  Run(std::unique_ptr<Ensemble> ensemble, Space space, Matrix init, bool dispersed,
      Options options);

  bool finished() const { return phase_ == Phase::finished; }

  /// Runs to the end, or to `max_time`. Calls `observer` on this thread several times a second;
  /// it may throw to stop the run.
  void finish(const Observer& observer = nullptr);

  /// Takes at most `steps` steps of every chain.
  void advance(Index steps);

  Progress progress() const;

  const Draws& draws() const { return recorder_.draws; }
  Matrix positions() const { return phase_ == Phase::created ? init_ : ensemble_->positions(); }

  /// The draws so far, and what is wrong with them.
  Result result();

 private:
  enum class Phase { created, warmup, sampling, finished };
  struct OutOfTime {};
  static constexpr double slice_seconds = 0.05;
  static constexpr double stored_bytes = 256e6, most_bytes = 4e9;
  static constexpr Index everything = std::numeric_limits<Index>::max() / 4;

  bool warming_up() const { return phase_ <= Phase::warmup; }
  bool watching_unstored() const { return !warming_up() && recorder_.draws.width() < space_->dim; }

  void start(const std::function<void()>& pause);
  void restart();
  bool never_moved() const;

  /// Evaluates points outside the chains' steps. Many densities fail exactly on a bound, so such
  /// points get -inf, unless the user has started chains there.
  Vector probe(Matrix points, Matrix* gradients = nullptr);
  Differentiate differentiate();
  void read_needs();

  /// Epochs lengthen, so adaptation becomes rare (Chimisov, Latuszynski and Roberts, 2018).
  Index adaptive_epoch() const;

  /// The most draws per chain to hold, if thinning is ours to choose.
  Index storage_limit(double ess) const;

  void plan_warmup();

  /// `steps_per_effective_draw` is per chain, as measured in warm-up, or 0 if unknown.
  void begin_sampling(double steps_per_effective_draw);

  void plan_sampling(double wanted);

  Criteria criteria() const;

  void review(bool stop_at_a_failure);

  void adapt(bool warmed_up, bool more_warmup);

  void end_epoch();

  /// Sampling has gone far worse than warm-up promised, so the chains have found something that
  /// the kernel was not tuned for. The draws so far then serve as more warm-up.
  bool worth_retuning(Index sampled) const;

  std::unique_ptr<Ensemble> ensemble_;
  std::shared_ptr<const Space> space_;
  Options options_;
  Matrix init_;
  bool dispersed_;
  Index chains_;

  Recorder recorder_;
  Judge judge_;
  Needs needs_;
  Phase phase_ = Phase::created;
  Index steps_ = 0, phase_start_ = 0, epoch_end_ = 0, reviewed_at_ = 0, budget_ = 0,
        late_adaptations_ = 0, restarted_at_ = 0;
  double expected_steps_ = 0, shortfall_ = 0, ess_ = 0, seconds_per_step_ = 0;
  bool one_start_ = false, starts_on_a_bound_ = false, over_budget_ = false, out_of_time_ = false;
  std::optional<Index> distant_mass_;
  std::vector<Finding> findings_;
  std::vector<std::pair<Index, Plan>> history_;
};

}  // namespace hastings
