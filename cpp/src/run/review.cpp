// A run's draws put to the stopping rule, and its result.
#include "hastings/run/run.hpp"
#include "hastings/stopping/improper_tail.hpp"
#include "hastings/stopping/noisy_tail.hpp"
#include "hastings/stopping/problems.hpp"

namespace hastings {
namespace {

/// Of the coordinates that are known to be proper, at least this many have their tails checked,
/// and otherwise one for so many steps of a chain.
constexpr Index fewest_proper_tails = 64, steps_per_proper_tail = 64;

Block left_out(const Block& columns, const Space& space) {
  std::vector<bool> stored(space.dim);
  for (const Index i : columns) stored[i] = true;
  Block others = space.listed({});
  std::erase_if(others, [&](Index i) { return bool(stored[i]); });
  return others;
}

}  // namespace

void Run::examine_digests(std::vector<Finding>& findings) const {
  Digest digest;
  for (const Index i : left_out(recorder_.columns(), *space_)) {
    chain_set_->read_digest(i, digest);
    const Finding finding = examine(digest, *space_, i, schedule_.criteria(), space_->dim + 1);
    if (finding.kind != Finding::fine || finding.mixing.constant()) findings.push_back(finding);
  }
  std::ranges::stable_sort(findings, std::greater{}, &Finding::shortfall);
}

Review Run::examine_draws(StoppingRule& rule, bool stop_at_a_failure) const {
  const Index most_draws =
      schedule_.has_fixed_length() && !schedule_.warming_up() ? 10000 : unlimited;
  std::vector<Finding> findings = rule.review(
      recorder_.widest(), recorder_.whole_states() ? space_->listed({}) : recorder_.columns(),
      *space_, schedule_.criteria(recorder_.thin()),
      {most_draws, schedule_.warming_up() ? 128 : unlimited, options_.threads, stop_at_a_failure});
  if (recorder_.watch && !holds_whole_states() && !(stop_at_a_failure && findings[0].shortfall > 1))
    examine_digests(findings);
  double ess = double(recorder_.draws.size() * chains_);
  for (const Finding& finding : findings) {
    if (finding.coordinate >= 0) ess = std::min(ess, finding.mixing.ess_bulk);
  }
  const double shortfall = findings[0].shortfall;
  const bool settled = stop_at_a_failure && (shortfall > 1 || schedule_.has_fixed_length());
  DerivedDiagnosis derived;
  if (diagnose_derived && !schedule_.warming_up() && !settled &&
      recorder_.draws.size() >= fewest_draws)
    derived = diagnose_derived(recorded(), schedule_.criteria(), stop_at_a_failure);
  return {std::move(findings), std::max(shortfall, derived.shortfall), ess,
          std::move(derived.problems)};
}

void Run::review() {
  review_ = examine_draws(stopping_rule_, true);
  schedule_.note_review();
}

double Run::least_ess_left_out() const {
  double least = infinity;
  if (!holds_whole_states() && !recorder_.watch) return least;
  Digest digest;
  for (const Index i : left_out(recorder_.columns(), *space_)) {
    if (!holds_whole_states()) chain_set_->read_digest(i, digest);
    const Mixing mixing = holds_whole_states()
                              ? diagnose(recorder_.widest().trace(i), Ranks::binned)
                              : diagnose(digest, space_->dim + 1);
    if (!mixing.constant()) least = std::min({least, mixing.ess_bulk, mixing.ess_tail});
  }
  return least;
}

// Each costs a few evaluations of the whole density, so all of a large model's would cost more
// than its run. A proper one may still have most of its mass far away.
Block Run::tails_to_check() const {
  const Index affordable =
      std::max(fewest_proper_tails, schedule_.steps() * chains_ / steps_per_proper_tail);
  const Index stride = divide_up(space_->dim, affordable);
  Block coordinates = space_->listed({});
  std::erase_if(coordinates, [&](Index i) {
    const bool proper = i < std::ssize(options_.proper) && options_.proper[i];
    return space_->is_integer(i) || (proper && i % stride != 0);
  });
  return coordinates;
}

void Run::check_tails() {
  const Draws& draws = recorder_.widest();
  // Only a function of the user's own can be random.
  if (chain_set_->evaluation() != Evaluation::lanes && holds_whole_states())
    noisy_tail_ = find_noisy_tail(draws, *space_, evaluator_.as_evaluate());
  const auto height = [&](Index chain) { return draws.log_density(chain, draws.size() - 1); };
  const Index best = std::ranges::max(Space{chains_}.listed({}), {}, height);
  const auto range_of = [&](Index i) -> Bound {
    if (holds_whole_states()) {
      const Matrix values = draws.cloud(Block{i}, 4000);
      return {i, values.minCoeff(), values.maxCoeff()};
    }
    Digest digest;
    chain_set_->read_digest(i, digest);
    return {i, digest.lowest, digest.highest};
  };
  const Vector origin = holds_whole_states()
                            ? Vector(Vector::Map(draws.row(best, draws.size() - 1), space_->dim))
                            : Vector(chain_set_->positions().col(best));
  improper_tail_ = find_improper_tail({origin, height(best), range_of}, tails_to_check(),
                                      evaluator_.as_evaluate(), chains_);
}

Review Run::final_review() const {
  // The review that ended the run saw everything. Another must leave the run's own rule alone.
  const bool passed =
      finished() && !schedule_.has_fixed_length() && review_.passed() && !review_.findings.empty();
  StoppingRule rule = stopping_rule_;
  return passed ? review_ : examine_draws(rule, false);
}

std::vector<std::string> Run::problems_with_draws(const Review& review) const {
  const auto& [findings, shortfall, ess, derived_problems] = review;
  std::vector<std::string> problems = explain(findings, *space_, schedule_.criteria());
  if (problems.empty()) problems = derived_problems;  // Otherwise they would say the same again.
  if (schedule_.over_budget()) {
    problems.push_back(text("The run stopped at its budget, after ", schedule_.steps(),
                            " steps of each chain. Unless the target is improper, a longer run, "
                            "from extend, may converge."));
  }
  if (finished() && problems.empty() && one_start_ &&
      integers_never_moved(findings, *space_, dispersed_)) {
    problems.push_back(
        "Chains are stuck: their integers all started at one state and never left it. If the "
        "target has others, start some chains there, or give a kernel that can reach them.");
  }
  if (improper_tail_) {
    problems.push_back("The density levels off far beyond the draws of " +
                       space_->name(*improper_tail_) +
                       ", so the target is improper, or has most of its mass out there. Give that "
                       "parameter a proper prior or bounds.");
  }
  if (noisy_tail_) {
    problems.push_back("The log density is so noisy in a tail of " + space_->name(*noisy_tail_) +
                       " that chains cannot reach the mass beyond. Spend more on each estimate, "
                       "until its standard deviation is about 1 there.");
  }
  if (const Evaluations seen = chain_set_->evaluations();
      seen.undefined > 0 && !schedule_.warming_up()) {
    problems.push_back(explain(seen));
  }
  return problems;
}

Result Run::recorded() const {
  return {.draws = recorder_.draws,
          .columns = recorder_.columns(),
          .evaluations = progress().evaluations,
          .warmup = schedule_.warmup_steps(),
          .thin = recorder_.thin(),
          .last_step = recorder_.last_step()};
}

Result Run::result(bool judged) const {
  Result result = recorded();
  result.history = history_;
  const auto add = [&](const std::vector<std::string>& sentences) {
    result.problems.insert(result.problems.end(), sentences.begin(), sentences.end());
  };
  if (!finished()) {
    add({text(out_of_time_ ? "The run reached max_time" : "The run was interrupted",
              schedule_.warming_up()
                  ? " during warm-up, so any draws are of chains that were still settling. "
                  : " before it was done. ",
              "Give it more time, with extend or from its checkpoint.")});
  }
  if (!schedule_.started()) return result;
  result.ess = result.ess_left_out = least_ess_left_out();
  if (judged || finished()) {
    const Review review = final_review();
    add(problems_with_draws(review));
    for (const Finding& finding : review.findings) {
      if (finding.mixing.constant()) continue;
      result.ess = std::min({result.ess, finding.mixing.ess_bulk, finding.mixing.ess_tail});
    }
  }
  chain_set_->describe(result.plan);
  for (const PlanEntry& entry : result.plan) add(entry.problems);
  return result;
}

}  // namespace hastings
