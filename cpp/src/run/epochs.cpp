// What a run does between epochs, as its schedule decides.
#include "hastings/run/run.hpp"
#include "hastings/run/starts.hpp"
#include "run/stragglers.hpp"

namespace hastings {
namespace {

bool integers_agree(const Matrix& states, const Space& space) {
  return std::ranges::all_of(space.listed({}), [&](Index i) {
    return !space.is_integer(i) || (states.row(i).array() == states(i, 0)).all();
  });
}

}  // namespace

Recorder Run::fresh_recorder(const Block& keep, Index thin) const {
  return {chains_, space_->dim, space_->listed(keep), thin, schedule_.steps()};
}

Setup Run::setup_at(Matrix starts, std::uint64_t seed) {
  return {.space = *space_,
          .starts = std::move(starts),
          .evaluate = evaluator_.as_evaluate(),
          .random = ScalarRandom(~seed),
          .warms_up = schedule_.has_warmup(),
          .may_move = schedule_.has_warmup(),
          .costs = chain_set_->costs(),
          .differentiate = evaluator_.as_differentiate()};
}

void Run::start() {
  Setup setup = setup_at(snapshots_.latest->positions, options_.seed);
  if (!dispersed_) evaluator_.allow_bounds_if_at(setup.starts);
  dispersed_ ? disperse(setup, chains_) : check_starts(setup);
  one_start_ = !inheriting() && integers_agree(setup.starts, *space_);
  chain_set_->start(setup, options_.seed);
  schedule_.note_needs(chain_set_->needs());
  if (!setup.warms_up) return begin_sampling(0);
  schedule_.begin_warmup();
  recorder_ = fresh_recorder(schedule_.needs().tunes ? Block() : options_.keep);
  schedule_.plan_warmup(recorder_);
}

void Run::restart() {
  const Draws& draws = recorder_.widest();
  const std::uint64_t seed = options_.seed + schedule_.steps();
  Setup setup = setup_at(Matrix(space_->dim, chains_), seed);
  setup.log_density.resize(chains_);
  for (Index chain = 0; chain < chains_; ++chain) {
    setup.starts.col(chain) = Vector::Map(draws.row(chain, draws.size() - 1), space_->dim);
    setup.log_density[chain] = draws.log_density(chain, draws.size() - 1);
  }
  chain_set_->start(setup, seed);
  schedule_.note_needs(chain_set_->needs());
  schedule_.note_restart();
}

// The kernel is not started afresh, since it would forget any mode in which no chain now is.
void Run::restart_stragglers() {
  if (!holds_whole_states()) return;
  const std::vector<Straggler> stragglers =
      find_stragglers(recorder_.widest(), schedule_.steps(), *space_, evaluator_.as_evaluate());
  if (stragglers.empty()) return;
  const Matrix positions = chain_set_->positions();
  for (const auto [chain, donor] : stragglers) chain_set_->move(chain, positions.col(donor));
  one_start_ |= integers_agree(chain_set_->positions(), *space_);
  schedule_.note_restart();
}

void Run::adapt(bool warmed_up, bool more_warmup) {
  const double gain = warmed_up ? 1 : schedule_.next_gain();
  chain_set_->adapt({warmed_up, more_warmup, schedule_.steps(), gain, recorder_.widest(),
                     review_.ess, evaluator_.as_evaluate(), evaluator_.as_differentiate(),
                     recorder_.steps_covered(), schedule_.wanted_ess()});
  schedule_.note_needs(chain_set_->needs());
  if (!(warmed_up ? schedule_.needs().tunes : schedule_.needs().keeps_adapting)) return;
  Plan& plan = history_.emplace_back(schedule_.steps(), Plan()).second;
  chain_set_->describe(plan);
  for (PlanEntry& entry : plan) entry.block = {};
}

void Run::end_warmup_epoch() {
  review();
  const bool may_prolong = schedule_.may_prolong_warmup(review_);
  bool more = schedule_.wants_more_warmup(review_);
  const double pace = review_.passed() ? double(recorder_.steps_covered()) / review_.ess : 0;
  adapt(true, more);
  // The last adaptation may itself have found more to learn.
  if (!more && may_prolong && schedule_.needs().unsettled) adapt(true, more = true);
  if (schedule_.needs().restart) {
    restart();
  } else if (more) {
    restart_stragglers();
  }
  more ? schedule_.plan_warmup(recorder_) : begin_sampling(pace);
}

void Run::begin_sampling(double steps_per_effective_draw) {
  schedule_.begin_sampling();
  review_.shortfall = 0;
  stopping_rule_ = {};
  chain_set_->begin_sampling();
  recorder_ = fresh_recorder(schedule_.needs().keeps_adapting ? Block() : options_.keep,
                             options_.thin.value_or(1));
  if (recorder_.draws.width() < space_->dim) recorder_.watch.emplace();
  if (!inherited_) return schedule_.plan_first_sampling(recorder_, steps_per_effective_draw);
  recorder_.take_over(*std::exchange(inherited_, std::nullopt));
  schedule_.note_steps(recorder_.steps_covered());
  snapshots_.at_each_epoch = true;
  resume_sampling();
}

void Run::resume_sampling() {
  schedule_.resume_sampling(recorder_, chain_set_->needs());
  if (schedule_.has_fixed_length()) {
    review_ = {};
  } else {
    review();
  }
  if (schedule_.goal_met(recorder_.draws, review_)) return schedule_.finish();
  schedule_.plan_more_sampling(recorder_, review_);
}

void Run::end_sampling_epoch() {
  if (!schedule_.has_fixed_length() || schedule_.needs().keeps_adapting) review();
  if (schedule_.worth_retuning(review_)) return return_to_warmup(false);
  adapt(false, false);
  if (schedule_.needs().unsettled && schedule_.may_return_to_warmup())
    return return_to_warmup(options_.thin.has_value());
  if (schedule_.goal_met(recorder_.draws, review_)) {
    if (schedule_.needs().tunes) check_tails();
  } else if (!schedule_.give_up(recorder_.draws, review_)) {
    return schedule_.plan_more_sampling(recorder_, review_);
  }
  schedule_.finish();
}

void Run::return_to_warmup(bool afresh) {
  schedule_.begin_warmup();
  if (afresh || !holds_whole_states()) recorder_ = fresh_recorder({});
  recorder_.insist_on_whole_states();
  recorder_.watch.reset();
  adapt(true, true);
  schedule_.plan_warmup(recorder_);
}

}  // namespace hastings
