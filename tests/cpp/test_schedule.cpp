// The schedule alone, on reviews that are made up.
#include "check.hpp"
#include "hastings/run/schedule.hpp"

namespace schedule_tests {
using namespace hastings;

struct Trial {
  Schedule schedule;
  Recorder recorder{4, 1, {0}, 1, 0};

  explicit Trial(const Options& options) : schedule(options, 4, 1, false) {
    schedule.note_needs({.tunes = true});
  }

  void run_epoch() {
    const Index steps = schedule.steps_left_in_epoch();
    CHECK(steps > 0);
    recorder.advance(steps);
    schedule.note_steps(steps);
  }

  Index warmup_steps(const Review& review) {
    schedule.begin_warmup();
    do {
      schedule.plan_warmup(recorder);
      run_epoch();
    } while (schedule.wants_more_warmup(review));
    return schedule.steps();
  }

  Index sampling_steps(const Review& review) {
    schedule.begin_sampling();
    schedule.plan_first_sampling(recorder, 0);
    for (run_epoch(); !schedule.goal_met(recorder.draws, review); run_epoch()) {
      if (schedule.give_up(recorder.draws, review)) break;
      schedule.plan_more_sampling(recorder, review);
    }
    return schedule.steps();
  }
};

Review finding(Finding::Kind kind, double shortfall) { return {{{0, kind, shortfall}}, shortfall}; }

const Review fine = finding(Finding::fine, 0.5), scarce = finding(Finding::scarce, 2),
             runaway = finding(Finding::runaway, infinity);

TEST(given_lengths_are_kept_whatever_the_draws_show) {
  for (const Review& review : {fine, scarce, runaway}) {
    CHECK(Trial({.warmup = 333}).warmup_steps(review) == 333);
    CHECK(Trial({.draws = 777}).sampling_steps(review) == 777);
  }
}

TEST(a_run_that_never_passes_goes_on_to_its_budget_unless_it_runs_away) {
  const Index first_epoch = Trial({}).warmup_steps(fine);
  CHECK(Trial({}).warmup_steps(runaway) == first_epoch);
  CHECK(Trial({}).warmup_steps(scarce) > 1000 * first_epoch);
  Trial passing({}), failing({}), lost({});
  const Index first_look = passing.sampling_steps(fine);
  CHECK(lost.sampling_steps(runaway) == first_look && !lost.schedule.over_budget());
  CHECK(failing.sampling_steps(scarce) > 1000 * first_look && failing.schedule.over_budget());
}

}  // namespace schedule_tests
