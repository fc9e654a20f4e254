// Stepping, in slices between which the run can pause.
#include "hastings/run/run.hpp"

#include "hastings/base/parallel.hpp"

namespace hastings {
namespace {

constexpr double slice_seconds = 0.05;

struct OutOfTime {};

}  // namespace

Run::Run(std::unique_ptr<ChainSet> chain_set, Space space, Matrix init, bool dispersed,
         Options options)
    : chain_set_(std::move(chain_set)),
      space_(std::make_shared<const Space>(std::move(space))),
      options_(std::move(options)),
      dispersed_(dispersed),
      chains_(dispersed ? options_.chains.value_or(chain_set_->default_chains(options_))
                        : init.cols()),
      schedule_(options_, chains_, space_->dim, chain_set_->evaluation() == Evaluation::lanes),
      evaluator_(*chain_set_, *space_, std::max<Index>(chains_, 4)),
      recorder_(chains_, space_->dim, space_->listed(options_.keep), 1, 0),
      snapshots_{std::make_shared<const Snapshot>(Snapshot{{}, std::move(init)}),
                 1e-8 * double(chains_ * space_->dim)} {
  chain_set_->confine(space_);
}

void Run::finish(const Observer& observer) {
  const Stopwatch total;
  double next_report = slice_seconds, last_snapshot = 0;
  const auto pause = [&] {
    if (total.seconds() > options_.max_time && recorder_.last_step() >= snapshots_.reached)
      throw OutOfTime();
    if (total.seconds() < next_report) return;
    // Snapshots bound what an exception can undo, for about 1% of the time.
    const bool due = total.seconds() - last_snapshot > 100 * snapshots_.seconds;
    snapshots_.at_each_epoch |= due;
    if (due && at_rest_) snapshot(), last_snapshot = total.seconds();
    if (observer) observer(progress());
    next_report = total.seconds() + slice_seconds;
  };
  evaluator_.pause = pause;
  const std::unique_ptr<Evaluator, void (*)(Evaluator*)> unhook(
      &evaluator_, [](Evaluator* evaluator) { evaluator->pause = nullptr; });
  out_of_time_ = false;
  try {
    advance(schedule_.started() ? 1 : 0);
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
  while (!finished() && (steps > 0 || schedule_.steps_left_in_epoch() == 0)) {
    const Index count = std::min(steps, schedule_.steps_left_in_epoch());
    count > 0 ? take_steps(count) : decide();
    steps -= count;
  }
}

void Run::take_steps(Index count) {
  const bool threaded = double(count) * seconds_per_step_ > worth_a_thread;
  const Stopwatch watch;
  Watchdog watchdog(interrupt);
  at_rest_ = snapshots_.is_current = false;
  chain_set_->advance(count, recorder_, threaded ? options_.threads : 1, watchdog);
  at_rest_ = true;
  seconds_per_step_ = watch.seconds() / double(count) + 1e-10;
  schedule_.note_steps(count);
}

void Run::decide() {
  if (snapshots_.at_each_epoch && chain_set_->evaluation() != Evaluation::lanes) snapshot();
  const Recorder before = recorder_;
  const std::optional<Recorder> inherited = inherited_;
  const Schedule schedule = schedule_;
  at_rest_ = snapshots_.is_current = false;
  try {
    if (!schedule_.started()) {
      start();
    } else {
      schedule_.warming_up() ? end_warmup_epoch() : end_sampling_epoch();
    }
    if (snapshots_.at_each_epoch && !finished()) take_snapshot();
  } catch (...) {
    recorder_ = before;
    inherited_ = inherited;
    schedule_ = schedule;
    throw;
  }
  at_rest_ = true;
}

Progress Run::progress() const {
  return {schedule_.warming_up(), schedule_.fraction_done(review_, recorder_.draws.size()),
          chain_set_->evaluations().count + evaluator_.recalled()};
}

}  // namespace hastings
