#include "hastings/run/run.hpp"

#include "hastings/base/parallel.hpp"
#include "hastings/run/starts.hpp"

namespace hastings {

Run::Run(std::unique_ptr<ChainSet> chain_set, Space space, Matrix init, bool dispersed,
         Options options)
    : chain_set_(std::move(chain_set)),
      space_(std::make_shared<const Space>(std::move(space))),
      options_(std::move(options)),
      dispersed_(dispersed),
      chains_(dispersed ? options_.chains.value_or(chain_set_->default_chains()) : init.cols()),
      evaluator_(*chain_set_, *space_, std::max<Index>(chains_, 4)),
      recorder_(chains_, space_->dim, space_->listed(options_.keep), 1, 0),
      snapshot_(std::make_shared<const Snapshot>(Snapshot{{}, std::move(init)})),
      snapshot_seconds_(1e-8 * double(chains_ * space_->dim)) {
  chain_set_->confine(space_);
}

Recorder Run::fresh_recorder(const Block& keep, Index thin) const {
  return {chains_, space_->dim, space_->listed(keep), thin, steps_};
}

void Run::finish(const Observer& observer) {
  const Stopwatch total;
  double next_report = slice_seconds, last_snapshot = 0;
  const auto pause = [&] {
    if (total.seconds() > options_.max_time && recorder_.last_step() >= reached_) throw OutOfTime();
    if (total.seconds() < next_report) return;
    // Snapshots bound what an exception can undo, for about 1% of the time.
    const bool due = total.seconds() - last_snapshot > 100 * snapshot_seconds_;
    keeps_snapshots_ |= due;
    if (due && at_rest_) snapshot(), last_snapshot = total.seconds();
    if (observer) observer(progress());
    next_report = total.seconds() + slice_seconds;
  };
  evaluator_.pause = pause;
  const std::unique_ptr<Evaluator, void (*)(Evaluator*)> unhook(
      &evaluator_, [](Evaluator* evaluator) { evaluator->pause = nullptr; });
  out_of_time_ = false;
  try {
    advance(phase_ == Phase::created ? 0 : 1);
    for (Index slice = 1; !finished();) {
      pause();
      advance(slice);
      const double seconds = std::min(slice_seconds, options_.max_time - total.seconds());
      slice =
          Index(std::clamp(seconds / seconds_per_step_, 1.0, std::min(8.0 * double(slice), 1e12)));
    }
  } catch (const OutOfTime&) {
    out_of_time_ = true;
  }
}

void Run::advance(Index steps) {
  recover();
  while (!finished() && (steps > 0 || steps_ == epoch_end_)) {
    const Index count = std::min(steps, epoch_end_ - steps_);
    count > 0 ? take_steps(count) : decide();
    steps -= count;
  }
}

void Run::take_steps(Index count) {
  const bool threaded = double(count) * seconds_per_step_ > worth_a_thread;
  const Stopwatch watch;
  Watchdog watchdog(interrupt);
  at_rest_ = snapshot_is_current_ = false;
  chain_set_->advance(count, recorder_, threaded ? options_.threads : 1, watchdog);
  at_rest_ = true;
  seconds_per_step_ = watch.seconds() / double(count) + 1e-10;
  steps_ += count;
}

void Run::decide() {
  if (keeps_snapshots_ && chain_set_->evaluation() != Evaluation::lanes) snapshot();
  const Recorder before = recorder_;
  const std::optional<Recorder> inherited = inherited_;
  const Phase phase = phase_;
  at_rest_ = snapshot_is_current_ = false;
  try {
    if (phase == Phase::created) {
      start();
    } else {
      phase == Phase::warmup ? end_warmup_epoch() : end_sampling_epoch();
    }
    if (keeps_snapshots_ && !finished()) take_snapshot();
  } catch (...) {
    recorder_ = before;
    inherited_ = inherited;
    phase_ = phase;
    throw;
  }
  at_rest_ = true;
}

Progress Run::progress() const {
  const double shortfall = review_.shortfall;
  double fraction = shortfall > 1 ? double(steps_ - phase_start_) /
                                        (double(reviewed_at_ - phase_start_) * shortfall + 1)
                                  : 0;
  if (warming_up() && options_.warmup) fraction = double(steps_) / double(*options_.warmup + 1);
  if (!warming_up() && options_.draws)
    fraction = double(recorder_.draws.size()) / double(*options_.draws);
  return {warming_up(), std::min(fraction, 1.0),
          chain_set_->evaluations().count + evaluator_.recalled()};
}

Setup Run::setup_at(Matrix starts, std::uint64_t seed) {
  const bool warms_up = options_.warmup != 0;
  return {.space = *space_,
          .starts = std::move(starts),
          .evaluate = evaluator_.as_evaluate(),
          .random = ScalarRandom(~seed),
          .warms_up = warms_up,
          .may_move = warms_up,
          .costs = chain_set_->costs(),
          .differentiate = evaluator_.as_differentiate()};
}

void Run::start() {
  Setup setup = setup_at(snapshot_->positions, options_.seed);
  if (!dispersed_) evaluator_.allow_bounds_if_at(setup.starts);
  dispersed_ ? disperse(setup, chains_) : check_starts(setup);
  one_start_ = !inheriting();
  for (Index i = 0; i < space_->dim; ++i) {
    one_start_ &=
        !space_->is_integer(i) || (setup.starts.row(i).array() == setup.starts(i, 0)).all();
  }
  chain_set_->start(setup, options_.seed);
  read_needs();
  if (!setup.warms_up) return begin_sampling(0);
  phase_ = Phase::warmup;
  recorder_ = fresh_recorder(needs_.tunes ? Block() : options_.keep);
  plan_warmup();
}

void Run::restart() {
  const Draws& draws = recorder_.widest();
  const std::uint64_t seed = options_.seed + steps_;
  Setup setup = setup_at(Matrix(space_->dim, chains_), seed);
  setup.log_density.resize(chains_);
  for (Index chain = 0; chain < chains_; ++chain) {
    setup.starts.col(chain) = Vector::Map(draws.row(chain, draws.size() - 1), space_->dim);
    setup.log_density[chain] = draws.log_density(chain, draws.size() - 1);
  }
  chain_set_->start(setup, seed);
  read_needs();
  restarted_at_ = steps_;
}

}  // namespace hastings
