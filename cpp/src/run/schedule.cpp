// What a run decides between epochs: how long the next is, what is stored, and when to stop.
#include "hastings/run/run.hpp"

namespace hastings {
namespace {

constexpr double stored_bytes = 256e6, most_bytes = 4e9;
constexpr double first_look = 2000;  // Effective draws.

/// The steps per chain after which a run that has not converged stops. A step that makes many
/// `updates`, such as a sweep, counts for that many.
/// A trajectory moves all coordinates as a sweep does, and counts for its length.
Index step_budget(double ess, bool cheap, Index dim, Index chains, const Needs& needs) {
  const double updates = std::max(needs.updates, needs.leapfrog_steps > 0 ? double(dim) : 0);
  const double patience = cheap ? std::clamp(500 * updates / double(dim), 1.0, 10.0) : 1;
  const double per_effective_draw =
      patience * (800 + 200 * double(dim) / updates) / std::max(needs.leapfrog_steps, 1.0);
  return Index(std::clamp(std::max(ess, 1000.0) * per_effective_draw / double(chains), 5e3, 1e18));
}

}  // namespace

void Run::read_needs() {
  needs_ = chain_set_->needs();
  budget_ = extended_at_ + step_budget(options_.ess, chain_set_->evaluation() == Evaluation::lanes,
                                       space_->dim, chains_, needs_);
}

Index Run::adaptive_epoch() const {
  return std::max<Index>(std::max<Index>({8, 96 / chains_, needs_.shortest_epoch}),
                         (steps_ - restarted_at_) / 3);
}

Index Run::storage_limit(double ess) const {
  const double affordable = stored_bytes / (8 * double(recorder_.widest().width() + 1));
  const double total = std::clamp(affordable, (warming_up() ? 0 : 3) * ess, 12 * ess);
  return std::max<Index>({warming_up() ? 24 : 64, Index(total / double(chains_)), least_storage_});
}

void Run::plan_warmup() {
  const Index steps = adaptive_epoch();
  const double ess = std::max(criteria().bulk, needs_.tunes ? 300 + 8 * double(space_->dim) : 0);
  epoch_end_ =
      steps_ +
      recorder_.prepare(steps, std::max<Index>(0, (steps_ - restarted_at_ + steps) * 3 / 5 - steps),
                        storage_limit(ess));
  if (options_.warmup) epoch_end_ = std::min(epoch_end_, *options_.warmup);
}

void Run::begin_sampling(double steps_per_effective_draw) {
  phase_ = Phase::sampling;
  phase_start_ = reviewed_at_ = steps_;
  review_.shortfall = 0;
  stopping_rule_ = {};
  chain_set_->begin_sampling();
  const Index thin = options_.thin.value_or(1);
  recorder_ = fresh_recorder(needs_.keeps_adapting ? Block() : options_.keep, thin);
  if (recorder_.draws.width() < space_->dim) recorder_.watch.emplace();
  if (inherited_) {
    recorder_.take_over(*std::exchange(inherited_, std::nullopt));
    steps_ += recorder_.steps_covered();
    keeps_snapshots_ = true;
    return sample_further();
  }
  if (options_.draws) recorder_.reserve(*options_.draws);
  expected_steps_ =
      std::max(criteria().bulk * std::max(steps_per_effective_draw, 1 / double(chains_)),
               50.0 * double(thin));
  // A long run takes a first look early, which is cheap and measures its pace well.
  const double share = std::min(0.8, std::max(first_look / criteria().bulk, 0.05));
  plan_sampling(std::max(share * expected_steps_, 50.0 * double(thin)));
}

void Run::plan_sampling(double wanted) {
  Index steps =
      options_.draws
          ? *options_.draws * recorder_.thin() - recorder_.steps_covered()
          : Index(std::clamp(wanted, 1.0, double(std::max(budget_ - steps_, budget_ / 2))));
  if (needs_.keeps_adapting) steps = std::min(steps, adaptive_epoch());
  if (!options_.draws)
    steps = recorder_.prepare(steps, everything,
                              options_.thin ? everything : storage_limit(criteria().bulk));
  epoch_end_ = steps_ + steps;
  if (recorder_.watch) recorder_.watch->plan(steps, chains_, criteria().bulk);
}

void Run::plan_for_shortfall() {
  // The least of many noisy sizes falls short of their level, and each review costs time.
  const double margin = 1.03 + 0.02 * std::log(double(space_->dim) / 4 + 1);
  const bool well_measured =
      review_.findings[0].kind == Finding::scarce && review_.ess > first_look / 3;
  plan_sampling(double(steps_ - phase_start_) * std::clamp(margin * review_.shortfall - 1,
                                                           margin - 0.95,
                                                           well_measured ? 30.0 : 1.0));
}

void Run::sample_further() {
  const Index size = recorder_.draws.size();
  phase_ = Phase::sampling;
  options_.warmup = phase_start_;
  extended_at_ = steps_;
  least_storage_ = 2 * size + 2;  // Halving then leaves more draws than there are now.
  over_budget_ = false;
  read_needs();
  if (options_.draws) {
    review_ = {};
    recorder_.reserve(*options_.draws);
    if (size < *options_.draws) return plan_sampling(0);
  } else {
    review();
    if (review_.shortfall > 1) return plan_for_shortfall();
  }
  phase_ = Phase::finished;
}

void Run::adapt(bool warmed_up, bool more_warmup) {
  const double gain = warmed_up ? 1 : std::pow(double(++late_adaptations_ + 1), -0.6);
  chain_set_->adapt({warmed_up, more_warmup, steps_, gain, recorder_.widest(), review_.ess,
                     evaluator_.as_evaluate(), evaluator_.as_differentiate()});
  read_needs();
  if (!(warmed_up ? needs_.tunes : needs_.keeps_adapting)) return;
  Plan& plan = history_.emplace_back(steps_, Plan()).second;
  chain_set_->describe(plan);
  for (PlanEntry& entry : plan) entry.block = {};
}

void Run::return_to_warmup(bool afresh) {
  phase_ = Phase::warmup;
  if (afresh || !holds_whole_states()) recorder_ = fresh_recorder({});
  recorder_.insist_on_whole_states();
  recorder_.watch.reset();
  adapt(true, true);
  plan_warmup();
}

void Run::end_warmup_epoch() {
  review();
  Index longest = budget_ / 2;
  if (options_.draws)
    longest = std::min(longest, std::max<Index>(needs_.tunes ? budget_ / 10 : 1000,
                                                *options_.draws * options_.thin.value_or(1)));
  const bool may_go_on =
      !options_.warmup && steps_ < longest && review_.findings[0].kind != Finding::runaway;
  bool more = options_.warmup ? steps_ < *options_.warmup
                              : may_go_on && (review_.shortfall > 1 || needs_.unsettled);
  const double pace = review_.shortfall > 1 ? 0 : double(recorder_.steps_covered()) / review_.ess;
  adapt(true, more);
  if (!more && may_go_on && needs_.unsettled) adapt(true, more = true);  // It has just found more.
  if (needs_.restart) restart();
  more ? plan_warmup() : begin_sampling(pace);
}

void Run::end_sampling_epoch() {
  if (!options_.draws || needs_.keeps_adapting) review();
  const bool runaway = !options_.draws && review_.findings[0].kind == Finding::runaway;
  const Index sampled = steps_ - phase_start_;
  if (worth_retuning(sampled)) return return_to_warmup(false);
  adapt(false, false);
  if (needs_.unsettled && !options_.warmup && steps_ < budget_ / 2)
    return return_to_warmup(options_.thin.has_value());
  const double bytes = 8 * double(chains_ * recorder_.draws.size() * recorder_.draws.width());
  over_budget_ =
      !options_.draws && review_.shortfall > 1 &&
      ((steps_ >= budget_ && 2 * sampled >= budget_) || (options_.thin && bytes > most_bytes / 3));
  const bool done =
      options_.draws ? recorder_.draws.size() == *options_.draws : review_.shortfall <= 1;
  if (!(done || runaway || over_budget_))
    return options_.draws ? plan_sampling(0) : plan_for_shortfall();
  if (done && needs_.tunes) improper_tail_ = check_tails();
  phase_ = Phase::finished;
}

bool Run::worth_retuning(Index sampled) const {
  const bool ours_to_choose =
      !options_.draws && !options_.warmup && needs_.tunes && !needs_.keeps_adapting;
  return ours_to_choose && review_.shortfall > 2.5 &&
         review_.findings[0].kind != Finding::runaway &&
         double(sampled) * review_.shortfall > 5 * expected_steps_ && 2 * sampled > phase_start_ &&
         steps_ < budget_ / 8;
}

}  // namespace hastings
