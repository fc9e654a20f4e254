#include "hastings/run/schedule.hpp"

namespace hastings {
namespace {

constexpr double stored_bytes = 256e6, most_bytes = 4e9;
constexpr double first_look = 2000;  // Effective draws.

/// The longest excursion's share of the draws, times the root of the effective size. A 2% tail is
/// then off by under a third of its error if a run misses one more as long.
constexpr double excursion_in_errors = 0.04;
/// Shorter excursions happen by chance, in steps and in independent draws.
constexpr double brief_steps = 30, brief_draws = 6;
/// A run that falls short in nothing else is near its end, and gets this many budgets.
constexpr Index budgets_for_lingering = 4;

/// In the steps that a kernel asks for at least.
constexpr double least_warmup_share = 0.4;
constexpr Index budget_in_least_steps = 20;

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

Criteria Schedule::criteria(Index thin) const {
  const double chains = double(chains_);
  if (warming_up()) {
    // The longer the run, the more a well-tuned kernel repays.
    const double investment = needs().tunes && !goal_.draws ? std::min(goal_.ess / 50, 4000.0) : 0;
    const double ess = std::max({80.0, 6 * chains, needs().warmup_ess, investment});
    return {ess, 0.4 * ess, infinity};
  }
  // With few effective draws in each chain, a chain that is lost cannot be told from the rest.
  const double ess = goal_.draws ? std::min(goal_.ess, 400.0) : std::max(goal_.ess, 20 * chains);
  Criteria criteria{ess, 0.4 * ess};
  if (needs().checks_excursions) {
    criteria.brief_excursion = std::max(brief_steps / double(thin), brief_draws);
    criteria.excursion_share = excursion_in_errors / std::sqrt(ess);
  }
  return criteria;
}

double Schedule::fraction_done(const Review& review, Index draws) const {
  if (warming_up() && goal_.warmup) return double(steps()) / double(*goal_.warmup + 1);
  if (!warming_up() && goal_.draws) return std::min(double(draws) / double(*goal_.draws), 1.0);
  if (review.passed()) return 0;
  const double needed = double(now_.reviewed_at - now_.sampling_start) * review.shortfall + 1;
  return std::min(double(sampled()) / needed, 1.0);
}

void Schedule::note_needs(const Needs& needs) {
  now_.needs = needs;
  now_.budget = now_.extended_at + std::max(step_budget(goal_.ess, cheap_, dim_, chains_, needs),
                                            budget_in_least_steps * needs.least_steps);
}

double Schedule::next_gain() { return std::pow(double(++now_.late_adaptations + 1), -0.6); }

Index Schedule::adaptive_epoch() const {
  return std::max<Index>(
      {8, 96 / chains_, needs().shortest_epoch, (steps() - now_.restarted_at) / 3});
}

Index Schedule::storage_limit(const Recorder& recorder, double ess) const {
  const double affordable = stored_bytes / (8 * double(recorder.widest().width() + 1));
  const double total = std::clamp(affordable, (warming_up() ? 0 : 3) * ess, 12 * ess);
  return std::max<Index>(
      {warming_up() ? 24 : 64, Index(total / double(chains_)), now_.least_storage});
}

void Schedule::plan_warmup(Recorder& recorder) {
  const Index length = adaptive_epoch();
  const Index history = std::max<Index>(0, (steps() - now_.restarted_at + length) * 3 / 5 - length);
  const double ess = std::max(criteria().bulk, needs().tunes ? 300 + 8 * double(dim_) : 0);
  now_.epoch_end = steps() + recorder.prepare(length, history, storage_limit(recorder, ess));
  if (goal_.warmup) now_.epoch_end = std::min(now_.epoch_end, *goal_.warmup);
}

bool Schedule::may_prolong_warmup(const Review& review) const {
  Index longest = now_.budget / 2;
  if (goal_.draws) {
    longest = std::min(longest, std::max<Index>(needs().tunes ? now_.budget / 10 : 1000,
                                                *goal_.draws * thin_.value_or(1)));
  }
  return !goal_.warmup && steps() < longest && review.worst() != Finding::runaway;
}

bool Schedule::wants_more_warmup(const Review& review) const {
  if (goal_.warmup) return steps() < *goal_.warmup;
  return may_prolong_warmup(review) && (!review.passed() || needs().unsettled ||
                                        steps() < double(needs().least_steps) * least_warmup_share);
}

// Draws that found new mass become warm-up, which favours runs that find none. That bias fades if
// each attempt is longer than the last.
Index Schedule::least_sampling() const {
  const bool ours_to_choose = needs().least_steps > 0 && !goal_.warmup;
  return std::max(needs().least_steps, ours_to_choose ? now_.sampling_start / 2 : 0);
}

void Schedule::begin_sampling() {
  now_.phase = Phase::sampling;
  now_.sampling_start = now_.reviewed_at = steps();
}

void Schedule::plan_first_sampling(Recorder& recorder, double steps_per_effective_draw) {
  if (goal_.draws) recorder.reserve(*goal_.draws);
  const double ess = criteria().bulk, fewest_steps = 50.0 * double(thin_.value_or(1));
  now_.expected_steps =
      std::max(ess * std::max(steps_per_effective_draw, 1 / double(chains_)), fewest_steps);
  // A long run takes a first look early, which is cheap and measures its pace well.
  const double share = std::min(0.8, std::max(first_look / ess, 0.05));
  plan_sampling(recorder,
                std::max({share * now_.expected_steps, fewest_steps, double(least_sampling())}));
}

void Schedule::plan_more_sampling(Recorder& recorder, const Review& review) {
  // The least of many noisy sizes falls short of their level, and each review costs time.
  const double margin = 1.03 + 0.02 * std::log(double(dim_) / 4 + 1);
  const bool well_measured = review.worst() == Finding::scarce && review.ess > first_look / 3;
  const double growth =
      std::clamp(margin * review.shortfall - 1, margin - 0.95, well_measured ? 30.0 : 1.0);
  plan_sampling(recorder, std::max(double(sampled()) * growth,
                                   double(std::min(least_sampling() - sampled(), 2 * sampled()))));
}

void Schedule::plan_sampling(Recorder& recorder, double wanted) {
  const Index longest = std::max(now_.budget - steps(), now_.budget / 2);
  Index length = goal_.draws ? *goal_.draws * recorder.thin() - recorder.steps_covered()
                             : Index(std::clamp(wanted, 1.0, double(longest)));
  if (needs().keeps_adapting) length = std::min(length, adaptive_epoch());
  if (!goal_.draws) {
    const Index limit = thin_ ? unlimited : storage_limit(recorder, criteria().bulk);
    length = recorder.prepare(length, unlimited, limit);
  }
  now_.epoch_end = steps() + length;
  if (recorder.watch) recorder.watch->plan(length, chains_, criteria().bulk);
}

void Schedule::resume_sampling(Recorder& recorder, const Needs& needs) {
  now_.phase = Phase::sampling;
  goal_.warmup = now_.sampling_start;
  now_.extended_at = steps();
  // Halving then leaves more draws than there are now.
  now_.least_storage = 2 * recorder.draws.size() + 2;
  now_.over_budget = false;
  note_needs(needs);
  if (goal_.draws) recorder.reserve(*goal_.draws);
}

bool Schedule::worth_retuning(const Review& review) const {
  const bool ours_to_choose =
      !goal_.draws && !goal_.warmup && needs().tunes && !needs().keeps_adapting;
  return ours_to_choose && review.shortfall > 2.5 && review.worst() != Finding::runaway &&
         double(sampled()) * review.shortfall > 5 * now_.expected_steps &&
         2 * sampled() > now_.sampling_start && steps() < now_.budget / 8;
}

bool Schedule::goal_met(const Draws& draws, const Review& review) const {
  return goal_.draws ? draws.size() >= *goal_.draws
                     : review.passed() && sampled() >= least_sampling();
}

bool Schedule::give_up(const Draws& draws, const Review& review) {
  if (goal_.draws) return false;
  const double bytes = 8 * double(chains_ * draws.size() * draws.width());
  const Index budgets = review.worst() == Finding::lingering ? budgets_for_lingering : 1;
  now_.over_budget = (steps() >= budgets * now_.budget && 2 * sampled() >= now_.budget) ||
                     (thin_ && bytes > most_bytes / 3);
  return now_.over_budget || review.worst() == Finding::runaway;
}

}  // namespace hastings
