#include "hastings/run/run.hpp"

#include "hastings/run/horizon.hpp"
#include "hastings/run/parallel.hpp"
#include "hastings/run/problems.hpp"
#include "hastings/run/starts.hpp"

namespace hastings {
namespace {

constexpr double first_look = 2000;  // Effective draws.

/// The steps per chain after which a run that has not converged stops. A step that makes many
/// `updates`, such as a sweep, counts for that many.
/// A trajectory moves all coordinates as a sweep does, and counts for its length.
Index step_budget(double ess, bool cheap, Index dim, Index chains, const Needs& needs) {
  const double updates = std::max(needs.updates, needs.leaps > 0 ? double(dim) : 0);
  const double patience = cheap ? std::clamp(500 * updates / double(dim), 1.0, 10.0) : 1;
  const double per_effective_draw =
      patience * (800 + 200 * double(dim) / updates) / std::max(needs.leaps, 1.0);
  return Index(std::clamp(std::max(ess, 1000.0) * per_effective_draw / double(chains), 5e3, 1e18));
}

bool on_a_bound(const Eigen::Ref<const Vector>& x, const Space& space) {
  return std::ranges::any_of(space.bounds, [&](const Bound& bound) {
    return (x[bound.index] == bound.low || x[bound.index] == bound.high) &&
           !space.is_integer(bound.index);
  });
}

}  // namespace

Run::Run(std::unique_ptr<Ensemble> ensemble, Space space, Matrix init, bool dispersed,
         Options options)
    : ensemble_(std::move(ensemble)),
      space_(std::make_shared<const Space>(std::move(space))),
      options_(std::move(options)),
      init_(std::move(init)),
      dispersed_(dispersed),
      chains_(dispersed ? options_.chains.value_or(ensemble_->default_chains()) : init_.cols()),
      recorder_(chains_, space_->listed(options_.keep), 1) {
  ensemble_->confine(space_);
}

void Run::finish(const Observer& observer) {
  const Stopwatch total;
  double next_report = slice_seconds;
  const auto pause = [&] {
    if (total.seconds() > options_.max_time) throw OutOfTime();
    if (total.seconds() < next_report) return;
    if (observer) observer(progress());
    next_report = total.seconds() + slice_seconds;
  };
  try {
    if (phase_ == Phase::created) start(pause);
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
  if (phase_ == Phase::created) start([] {});
  while (steps > 0 && !finished()) {
    const Index count = std::min(steps, epoch_end_ - steps_);
    const bool threaded = double(count) * seconds_per_step_ > worth_a_thread;
    const Stopwatch watch;
    ensemble_->advance(count, recorder_, watching_unstored(), threaded ? options_.threads : 1);
    seconds_per_step_ = watch.seconds() / double(count) + 1e-10;
    steps -= count;
    if ((steps_ += count) == epoch_end_) end_epoch();
  }
}

Progress Run::progress() const {
  double fraction = shortfall_ > 1 ? double(steps_ - phase_start_) /
                                         (double(reviewed_at_ - phase_start_) * shortfall_ + 1)
                                   : 0;
  if (warming_up() && options_.warmup) fraction = double(steps_) / double(*options_.warmup + 1);
  if (!warming_up() && options_.draws)
    fraction = double(recorder_.draws.size()) / double(*options_.draws);
  return {warming_up(), std::min(fraction, 1.0), ensemble_->evaluations().count};
}

Result Run::result() {
  Result result{recorder_.draws,
                recorder_.columns(),
                {},
                progress().evaluations,
                warming_up() ? steps_ : phase_start_,
                recorder_.thin(),
                {},
                history_};
  auto& problems = result.problems;
  if (!finished()) {
    problems.push_back(
        text(out_of_time_ ? "The run reached max_time" : "The run was interrupted",
             warming_up() ? " during warm-up, so any draws are of chains that were still settling. "
                          : " before it was done. ",
             "Give it more time."));
  }
  if (phase_ == Phase::created) return result;
  if (!finished() || shortfall_ > 1 || options_.draws) review(false);
  for (auto& sentence : explain(findings_, *space_, criteria())) problems.push_back(sentence);
  if (over_budget_) {
    problems.push_back(text("The run stopped at its budget, after ", steps_,
                            " steps of each chain. Unless the target is improper, a longer run, "
                            "with draws and thin, may converge."));
  }
  if (problems.empty() && never_moved()) {
    problems.push_back(
        "Chains are stuck: their integers all started at one state and never left it. If the "
        "target has others, start some chains there, or give a kernel that can reach them.");
  }
  if (distant_mass_) {
    problems.push_back("The density levels off far beyond the draws of " +
                       space_->name(*distant_mass_) +
                       ", so the target is improper, or has most of its mass out there. Give that "
                       "parameter a proper prior or bounds.");
  }
  if (const Evaluations seen = ensemble_->evaluations(); seen.undefined > 0 && !warming_up()) {
    problems.push_back(explain(seen));
  }
  ensemble_->describe(result.plan);
  for (const PlanEntry& entry : result.plan)
    problems.insert(problems.end(), entry.problems.begin(), entry.problems.end());
  return result;
}

// Chains that never differed have not shown that they agree. One such integer is let pass if
// dispersal tried its neighbours, or if it is not the whole state.
bool Run::never_moved() const {
  Index integers = 0, frozen = 0;
  for (const Finding& finding : findings_) {
    if (finding.coordinate < 0 || !space_->is_integer(finding.coordinate)) continue;
    const Bound range = space_->bound(finding.coordinate);
    integers += range.low < range.high;
    frozen += range.low < range.high && finding.mixing.constant();
  }
  return one_start_ && frozen == integers && (frozen > 1 || (frozen == space_->dim && !dispersed_));
}

Vector Run::probe(Matrix points, Matrix* gradients) {
  for (Index j = 0; j < points.cols() && !starts_on_a_bound_; ++j) {
    if (on_a_bound(points.col(j), *space_)) points(0, j) = not_a_number;  // Not evaluated.
  }
  return ensemble_->evaluate(points, gradients);
}

void Run::start(const std::function<void()>& pause) {
  const bool warms_up = options_.warmup != 0;
  for (Index j = 0; j < init_.cols() && !dispersed_; ++j)
    starts_on_a_bound_ |= on_a_bound(init_.col(j), *space_);
  bool checked = false;  // Bad starts are reported however little time there is.
  const auto evaluate = [&](const Matrix& points) {
    if (std::exchange(checked, true)) pause();
    return probe(points);
  };
  Setup setup{*space_, init_, {}, evaluate, ScalarRandom(~options_.seed), warms_up, warms_up};
  setup.costs = ensemble_->costs();
  setup.differentiate = [&](const Matrix& points, Matrix& gradients) {
    pause();
    return probe(points, &gradients);
  };
  dispersed_ ? disperse(setup, chains_) : check_starts(setup);
  one_start_ = true;
  for (Index i = 0; i < space_->dim; ++i) {
    one_start_ &=
        !space_->is_integer(i) || (setup.starts.row(i).array() == setup.starts(i, 0)).all();
  }
  ensemble_->start(setup, options_.seed);
  read_needs();
  init_ = {};
  if (!warms_up) return begin_sampling(0);
  phase_ = Phase::warmup;
  recorder_ = Recorder(chains_, space_->listed(needs_.tunes ? Block() : options_.keep), 1);
  plan_warmup();
}

void Run::restart() {
  const Draws& draws = recorder_.draws;
  const std::uint64_t seed = options_.seed + steps_;
  const auto evaluate = [&](const Matrix& points) { return probe(points); };
  Setup setup{*space_,  Matrix(space_->dim, chains_), Vector(chains_),
              evaluate, ScalarRandom(~seed),          true,
              true};
  setup.costs = ensemble_->costs();
  setup.differentiate = differentiate();
  for (Index chain = 0; chain < chains_; ++chain) {
    setup.starts.col(chain) = Vector::Map(draws.row(chain, draws.size() - 1), space_->dim);
    setup.log_density[chain] = draws.log_density(chain, draws.size() - 1);
  }
  ensemble_->start(setup, seed);
  read_needs();
  restarted_at_ = steps_;
}

Differentiate Run::differentiate() {
  return [this](const Matrix& points, Matrix& gradients) { return probe(points, &gradients); };
}

void Run::read_needs() {
  needs_ = ensemble_->needs();
  budget_ = step_budget(options_.ess, ensemble_->evaluation() == Evaluation::lanes, space_->dim,
                        chains_, needs_);
}

Index Run::adaptive_epoch() const {
  return std::max<Index>(std::max<Index>({8, 96 / chains_, needs_.shortest_epoch}),
                         (steps_ - restarted_at_) / 3);
}

Index Run::storage_limit(double ess) const {
  const double affordable = stored_bytes / (8 * double(recorder_.draws.width() + 1));
  const double total = std::clamp(affordable, (warming_up() ? 0 : 3) * ess, 12 * ess);
  return std::max<Index>(warming_up() ? 24 : 64, Index(total / double(chains_)));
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
  shortfall_ = 0;
  judge_ = {};
  ensemble_->begin_sampling();
  const Index thin = options_.thin.value_or(1);
  recorder_ =
      Recorder(chains_, space_->listed(needs_.keeps_adapting ? Block() : options_.keep), thin);
  if (options_.draws) recorder_.draws.rearrange(0, 1, *options_.draws);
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
          ? *options_.draws * recorder_.thin() - (steps_ - phase_start_)
          : Index(std::clamp(wanted, 1.0, double(std::max(budget_ - steps_, budget_ / 2))));
  if (needs_.keeps_adapting) steps = std::min(steps, adaptive_epoch());
  if (!options_.draws)
    steps = recorder_.prepare(steps, everything,
                              options_.thin ? everything : storage_limit(criteria().bulk));
  epoch_end_ = steps_ + steps;
}

Criteria Run::criteria() const {
  const double chains = double(chains_);
  if (warming_up()) {
    // The longer the run, the more a well-tuned kernel repays.
    const double investment =
        needs_.tunes && !options_.draws ? std::min(options_.ess / 50, 4000.0) : 0;
    const double ess = std::max({80.0, 6 * chains, needs_.warmup_ess, investment});
    return {ess, 0.4 * ess};
  }
  // With few effective draws in each chain, a chain that is lost cannot be told from the rest.
  const double ess =
      options_.draws ? std::min(options_.ess, 400.0) : std::max(options_.ess, 20 * chains);
  return {ess, 0.4 * ess};
}

void Run::review(bool stop_at_a_failure) {
  const Index most_draws = options_.draws && !warming_up() ? 10000 : everything;
  findings_ = judge_.review(
      recorder_.draws, recorder_.columns(), *space_, criteria(),
      {most_draws, warming_up() ? 128 : everything, options_.threads, stop_at_a_failure});
  if (watching_unstored() && !(stop_at_a_failure && findings_[0].shortfall > 1)) {
    std::vector<bool> stored(space_->dim);
    for (const Index i : recorder_.columns()) stored[i] = true;
    ChainMoments moments;
    for (Index i = 0; i < space_->dim; ++i) {
      if (stored[i]) continue;
      ensemble_->read_moments(i, moments);
      const Finding finding = examine(moments, *space_, i, criteria().tail);
      if (finding.kind != Finding::fine) findings_.push_back(finding);
    }
    std::ranges::stable_sort(findings_, std::greater{}, &Finding::shortfall);
  }
  shortfall_ = findings_[0].shortfall;
  reviewed_at_ = steps_;
  ess_ = double(recorder_.draws.size() * chains_);
  for (const Finding& finding : findings_) {
    if (finding.coordinate >= 0) ess_ = std::min(ess_, finding.mixing.ess_bulk);
  }
}

void Run::adapt(bool warmed_up, bool more_warmup) {
  const double gain = warmed_up ? 1 : std::pow(double(++late_adaptations_ + 1), -0.6);
  ensemble_->adapt({warmed_up, more_warmup, steps_, gain, recorder_.draws, ess_,
                    [&](const Matrix& points) { return probe(points); }, differentiate()});
  read_needs();
  if (!(warmed_up ? needs_.tunes : needs_.keeps_adapting)) return;
  Plan& plan = history_.emplace_back(steps_, Plan()).second;
  ensemble_->describe(plan);
  for (PlanEntry& entry : plan) entry.block = {};
}

void Run::end_epoch() {
  if (warming_up() || !options_.draws || needs_.keeps_adapting) review(true);
  const bool runaway =
      !options_.draws && !findings_.empty() && findings_[0].kind == Finding::runaway;
  if (warming_up()) {
    Index longest = budget_ / 2;
    if (options_.draws)
      longest = std::min(longest, std::max<Index>(needs_.tunes ? budget_ / 10 : 1000,
                                                  *options_.draws * options_.thin.value_or(1)));
    const bool more = options_.warmup ? steps_ < *options_.warmup
                                      : (shortfall_ > 1 || needs_.unsettled) && steps_ < longest &&
                                            findings_[0].kind != Finding::runaway;
    const double pace = shortfall_ > 1 ? 0 : double(recorder_.steps_covered()) / ess_;
    adapt(true, more);
    if (needs_.restart) restart();
    return more ? plan_warmup() : begin_sampling(pace);
  }
  const Index sampled = steps_ - phase_start_;
  if (worth_retuning(sampled)) {
    phase_ = Phase::warmup;
    adapt(true, true);
    return plan_warmup();
  }
  adapt(false, false);
  if (needs_.unsettled && !options_.warmup && steps_ < budget_ / 2) {
    phase_ = Phase::warmup;
    if (recorder_.draws.width() < space_->dim || options_.thin)
      recorder_ = Recorder(chains_, space_->listed({}), 1);
    adapt(true, true);
    return plan_warmup();
  }
  const double bytes = 8 * double(chains_ * recorder_.draws.size() * recorder_.draws.width());
  over_budget_ =
      !options_.draws && shortfall_ > 1 &&
      ((steps_ >= budget_ && 2 * sampled >= budget_) || (options_.thin && bytes > most_bytes / 3));
  const bool done = options_.draws ? recorder_.draws.size() == *options_.draws : shortfall_ <= 1;
  if (done || runaway || over_budget_) {
    if (done && needs_.tunes && !watching_unstored()) {
      distant_mass_ = mass_beyond(recorder_.draws, *space_,
                                  [&](const Matrix& points) { return probe(points); });
    }
    phase_ = Phase::finished;
  } else {
    // The least of many noisy sizes falls short of their level, and each review costs time.
    const double margin = 1.03 + 0.02 * std::log(double(recorder_.draws.width()) / 4 + 1);
    const bool well_measured = findings_[0].kind == Finding::scarce && ess_ > first_look / 3;
    plan_sampling(double(sampled) *
                  std::clamp(margin * shortfall_ - 1, margin - 0.95, well_measured ? 30.0 : 1.0));
  }
}

bool Run::worth_retuning(Index sampled) const {
  const bool ours_to_choose =
      !options_.draws && !options_.warmup && needs_.tunes && !needs_.keeps_adapting;
  return ours_to_choose && !watching_unstored() && shortfall_ > 2.5 &&
         findings_[0].kind != Finding::runaway &&
         double(sampled) * shortfall_ > 5 * expected_steps_ && 2 * sampled > phase_start_ &&
         steps_ < budget_ / 8;
}

}  // namespace hastings
