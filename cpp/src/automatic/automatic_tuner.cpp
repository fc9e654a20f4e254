#include "hastings/automatic/automatic_tuner.hpp"

#include "hastings/tuning/optimal_rates.hpp"
#include "optimise/objective.hpp"

namespace hastings {
namespace {

// The moves.

/// Any longer, and a local move would fail just where independent ones do.
constexpr double longest_local_step = 0.6;
/// A short local move is at most this share of a local one, and on average this many nats less.
constexpr double short_step = 0.3, short_shrinkage = 1.5;
/// The rate at which short moves are accepted on a smooth density. Noise lowers it.
constexpr double short_rate = 0.85, lowest_ceiling = 0.2;
/// The best rate for a walk on the line whose steps avoid 0, and its scale in conditional widths.
constexpr double axis_rate = 0.35, axis_widths = 2;
/// A rate is half believed after this many proposals.
constexpr double half_believed = 10;
/// Long trajectories are 4, 16 or 64 times the usual, with about the same work spent on each.
constexpr Index long_factor = 4, long_levels = 3;
/// In fewer dimensions the law can fit nearly anything.
constexpr Index fewest_for_trajectories = 3;
/// Dilations lead out of a neck, so trajectories need not follow it far.
constexpr Index halvings_beside_necks = 4;
/// How far a dilation may jump, in widths of the bulk.
constexpr double neck_reach = 30;

// What is learned, and when.

/// Of the records of earlier epochs.
constexpr double record_memory = 0.5;
/// Jumps are measured between these quantiles, so that no one far draw decides.
constexpr double tail_left_out = 0.02;
/// Fewer effective draws say too little of where the target lies, or of how well it mixes.
constexpr double least_ess = 20;
/// Above this rate of independent moves, a law without gaps needs no more draws.
constexpr double good_rate = 0.5;
/// Below it, the rest of the state narrows a block so much that its marginal is no guide.
constexpr double conditional_rate = 0.2;
/// Each nat of gap beyond what is harmless counts against the law's moves, up to a limit.
constexpr double harmless_gap_per_dimension = 0.04, most_stickiness = 8;
/// Warm-up goes on if a search has found this much of the mass, so that chains can try it.
constexpr double notable_mass = 0.02;
/// A law that had nearly covered the target is refitted if sampling widens its gap by this much.
constexpr double new_gap = 1.5;
/// Searches have no lanes, so their arithmetic takes this many times as long.
constexpr double scalar_slowness = 8;
/// A search for edges or necks is repeated once the work has grown by this much.
constexpr Index search_interval = 5;
/// In so few, looking for edges and gaps costs less than waiting to stumble on them.
constexpr Index few_dimensions = 12;

// How much work a target gets, in operations, of which a core does some 30 billion a second.

/// The most that doubt alone calls for. It takes a gap of `doubtful_gap`, and falls with exp(gap).
constexpr double work_in_doubt = 1e10;
constexpr double doubtful_gap = 4.5;
constexpr double doubtful_gap_per_dimension = 0.5;
/// The least doubt, for each component that the law has needed.
constexpr double doubt_per_component = 0.003;
/// For the search for gaps, besides as much as the chains have had.
constexpr double search_allowance = 5e8;
/// The steps that an effective draw of a hard target may take. Any more are made only out of doubt.
constexpr double steps_per_effective_draw = 30;

}  // namespace

AutomaticTuner::AutomaticTuner(Setup& setup, const Block& block)
    : AutomaticTuner(setup, block, ModeSearch(setup, block)) {}

AutomaticTuner::AutomaticTuner(Setup& setup, const Block& block, const ModeSearch& search)
    : law_(setup, block, search.peaks()),
      random_(setup.random()),
      block_(setup.space.listed(block)),
      local_step_(std::min(longest_local_step, optimal_scale(dim()))),
      value_cost_(setup.costs.known_value()),
      chains_(setup.starts.cols()),
      width_(setup.space.dim) {
  const bool real =
      std::ranges::none_of(block_, [&](Index i) { return setup.space.is_integer(i); });
  if (setup.costs.has_gradient && real && (dim() < width_ || dim() >= fewest_for_trajectories)) {
    gradient_tuner_.emplace(setup, block, StrideOptions(), search.peaks()[0]);
    uses_law_ = dim() <= FittedLaw::most_dimensions || search.peaks().size() > 1;
  }
  modes_ = {setup, search, block.empty() && setup.may_move && (uses_law_ || dim() <= dense_limit)};
  scale_axes();
  allocation_ = Allocation(prices());
}

GradientSettings AutomaticTuner::gradient_settings() const {
  GradientSettings settings = gradient_tuner_->settings();
  settings.may_give_up = settings.halvings > 0 && !necks_.empty();
  if (settings.may_give_up) settings.halvings = halvings_beside_necks;
  return settings;
}

MovePlan AutomaticTuner::next_move(ScalarRandom& random) const {
  switch (const Move move = allocation_.choose(random.uniform())) {
    case Move::local:
      return {move, local_step_};
    case Move::short_local:
      return {move, short_step * local_step_, short_shrinkage};
    case Move::along_axis: {
      const Index axis = random.below(dim());
      return {move, axis_factor_ * axis_scales_[axis], 0, axis};
    }
    case Move::dilation:
      return {.move = move, .index = Index(random.below(std::ssize(necks_)))};
    case Move::long_trajectory: {
      Index factor = long_factor;
      for (Index level = 1; level < long_levels && random.below(long_factor) == 0; ++level)
        factor *= long_factor;
      return {move, double(factor)};
    }
    default:
      return {move};
  }
}

Allocation::Prices AutomaticTuner::prices() const {
  using enum Move;
  Allocation::Prices prices;
  prices.fill(infinity);
  const double plain = prices[along_axis] = value_cost_ + draw_cost * double(dim() + 1);
  if (uses_law_)
    prices[independent] = prices[local] = prices[short_local] = plain + law_.proposal_cost();
  if (!necks_.empty()) prices[dilation] = plain + 2 * square(double(dim()));
  if (!gradient_tuner_) return prices;
  const MoveRecord& usual = recent_[trajectory];
  const double gradients = std::max(double(gradient_tuner_->settings().steps),
                                    usual.gradients / std::max(usual.accepted.count, 1.0));
  prices[trajectory] = gradient_tuner_->step_cost(gradients);
  prices[long_trajectory] = gradient_tuner_->step_cost(gradients * long_factor * long_levels);
  return prices;
}

double AutomaticTuner::trajectory_share() const {
  return allocation_.shares()[Move::trajectory] + allocation_.shares()[Move::long_trajectory];
}

bool AutomaticTuner::law_can_fit(const Epoch& epoch) const {
  return uses_law_ && epoch.draws.width() == width_ &&
         (dim() == width_ || recent_[Move::independent].accepted.mean() > conditional_rate);
}

Ellipsoid AutomaticTuner::bulk(const Bijector& bijector) const {
  if (uses_law_) return bijector.translate(law_.geometry().law.ellipsoid, law_.geometry().bijector);
  const GradientSettings& settings = gradient_tuner_->settings();
  return bijector.translate({(settings.low + settings.high) / 2, settings.metric.shape()},
                            settings.bijector);
}

JumpLimit AutomaticTuner::neck_jump_limit() const {
  if (necks_.empty()) return {};
  const auto [centre, shape] = bulk(neck_bijector_);
  return {centre, neck_reach * shape.standard_deviations()};
}

// A cheap target gets many steps for this work, and a dear one few.
Index AutomaticTuner::least_steps() const {
  const double doubt = necks_.empty()
                           ? std::max(std::exp(law_.gap() - doubtful_gap -
                                               doubtful_gap_per_dimension * double(dim())),
                                      doubt_per_component * double(law_.size()))
                           : 1;
  return Index(work_in_doubt * std::min(doubt, 1.0) / allocation_.step_cost()) / chains_;
}

// In more dimensions even a close fit has wider gaps.
double AutomaticTuner::excess_gap() const {
  return std::max(
      law_.gap() - GapSearch::tolerable_gap - harmless_gap_per_dimension * double(dim()), 0.0);
}

Needs AutomaticTuner::needs() const {
  // If the law covers the target, no chain can stay long anywhere.
  const bool covered = uses_law_ && dim() == width_ && necks_.empty() && excess_gap() == 0;
  Needs needs{
      .tunes = true,
      .restart = modes_.wants_restart(),
      .unsettled = missed_mass_ || (law_.found() > notable_mass && work_ < 2 * search_allowance),
      .least_steps = least_steps(),
      .checks_excursions = !covered};
  if (trajectory_share() > 0.5) {
    needs.include(gradient_tuner_->needs());
    const double chance = allocation_.probabilities()[Move::trajectory];
    needs.leapfrog_steps = std::max(chance * needs.leapfrog_steps, 1.0);
  } else if (!(recent_[Move::independent].accepted.mean() > good_rate) ||
             law_.gap() > GapSearch::tolerable_gap) {
    needs.warmup_ess = FittedLaw::ess_to_fit(dim());
  }
  return needs;
}

void AutomaticTuner::adapt(const Epoch& epoch, const ByMove<MoveRecord>& records,
                           const TrajectoryStatistics& trajectories) {
  if (law_can_fit(epoch)) law_.inspect(epoch);
  for (const MoveRecord& record : records) work_ += record.accepted.count * allocation_.step_cost();
  if (!epoch.warming_up) {
    missed_mass_ =
        returns_left_ > 0 && settled_gap_ < new_gap && excess_gap() > settled_gap_ + new_gap;
    return;
  }
  if (std::exchange(missed_mass_, false)) --returns_left_, work_at_refit_ = 0;
  double outside = trajectories.outside;
  for (const Move move : all_moves) {
    const MoveRecord earlier = std::exchange(recent_[move], records[move]);
    recent_[move].add(earlier, record_memory);
    outside += records[move].outside;
  }
  tune_sizes(records);
  modes_.adapt(epoch);
  refit_law(epoch, outside > 0);
  if (gradient_tuner_) gradient_tuner_->adapt(epoch, trajectories, law_.geometry().bijector);
  look_for_necks(epoch);
  scale_axes();
  allocate(epoch);
  settled_gap_ = excess_gap();
}

void AutomaticTuner::tune_sizes(const ByMove<MoveRecord>& records) {
  // A noisy density rejects even the shortest move, so the others are judged against that.
  Total shortest = recent_[Move::short_local].accepted;
  shortest.add({half_believed * short_rate, half_believed});
  const double ceiling = std::clamp(shortest.mean() / short_rate, lowest_ceiling, 1.0);
  const auto correct = [&](double& size, Move move, double goal, double longest) {
    const auto [sum, count] = records[move].accepted;
    if (count == 0) return;
    size *=
        std::pow(scale_correction(sum / count / ceiling, goal), count / (count + half_believed));
    size = std::clamp(size, 1e-100, longest);
  };
  correct(local_step_, Move::local, optimal_rate(dim()), longest_local_step);
  correct(axis_factor_, Move::along_axis, axis_rate, 1e100);
}

void AutomaticTuner::refit_law(const Epoch& epoch, bool hit_edges) {
  const bool whole = dim() == width_;
  const bool first_look = next_edge_search_ == 0 && dim() <= few_dimensions;
  // Trajectories that keep leaving the support may never give many effective draws.
  const bool seen_enough =
      epoch.ess > 0.6 * least_ess || epoch.steps * chains_ > 40 * Index(least_ess);
  const bool find_edges =
      whole && (first_look || hit_edges) && seen_enough && epoch.steps >= next_edge_search_;
  if (find_edges) next_edge_search_ = (uses_law_ ? search_interval : 2) * epoch.steps;
  if (!uses_law_) return find_edges ? law_.transform_edges(epoch) : void();

  // A mixture takes far longer to fit than an epoch of a cheap target takes to run.
  const bool affordable = law_.size() == 1 || work_at_refit_ == 0 ||
                          work_ - work_at_refit_ > 2 * scalar_slowness * law_.refit_cost(epoch);
  if (!affordable && !find_edges && epoch.more_warmup) return;
  work_at_refit_ = work_;
  const double price = value_cost_ + scalar_slowness * law_.proposal_cost();
  // A component takes about dim^2 evaluations, which in many dimensions a small gap is not worth.
  const bool worth_it = dim() <= few_dimensions || law_.size() > 1 || excess_gap() > 0;
  const bool may_search =
      worth_it && law_can_fit(epoch) && epoch.ess > least_ess / 2 + 2 * double(dim());
  const Index allowed =
      may_search ? Index((work_ + search_allowance) / price) - law_.searched() : 0;
  law_.refit(epoch,
             {allowed, whole ? Retransform::freely : Retransform::within_bounds, find_edges});
}

void AutomaticTuner::look_for_necks(const Epoch& epoch) {
  // The search goes far out, which a black box is spared unless its draws suggest a neck.
  const bool suspect =
      value_cost_ != Costs::unknown_value || law_.gap() > GapSearch::tolerable_gap + 1;
  const bool seen_enough = epoch.draws.size() > 0 && epoch.ess >= least_ess / 4;
  if (!suspect || !seen_enough || dim() < 2 || dim() > dense_limit) return;
  const double gradient_cost =
      gradient_tuner_ ? gradient_tuner_->step_cost(1) : 2 * double(dim()) * value_cost_;
  if (work_ <
      std::max(cost_to_find_neck(dim(), gradient_cost), search_interval * work_at_neck_search_))
    return;
  work_at_neck_search_ = work_;
  const Bijector bijector = law_.geometry().logarithms(bulk({}));
  Objective objective = conditional_at(epoch, block_, bijector, has_trajectories());
  const std::vector<Neck> found = find_necks(
      bulk(bijector), [&](const Matrix& points) { return objective.heights(points); },
      objective.has_gradient() ? [&](const Matrix& points) { return objective.gradients(points); }
                               : Gradients(),
      random_);
  // The later search knows the bulk better.
  if (!found.empty() && found.size() >= necks_.size()) necks_ = found, neck_bijector_ = bijector;
}

void AutomaticTuner::scale_axes() {
  axis_scales_ = axis_widths * bulk({}).shape.conditional_deviations();
}

void AutomaticTuner::allocate(const Epoch& epoch) {
  if (epoch.draws.size() == 0) return;
  Matrix cloud = epoch.draws.cloud(block_, std::clamp<Index>(200'000 / dim(), 64, 1000));
  if (low_.size() > 0) {
    Matrix held = cloud;
    for (auto x : held.colwise()) x = x.cwiseMax(low_).cwiseMin(high_);
    Allocation::Evidence evidence{mean_of((held.colwise() - mean_of(held)).cwiseAbs2())};
    // Thinned draws can show only so much, and a block's may be held back by the rest.
    const double unsaturated = std::max(1 - epoch.ess / double(epoch.draws.size() * chains_), 0.01);
    if (dim() == width_ && epoch.ess > least_ess)
      evidence.ess_per_step = epoch.ess / unsaturated / double(epoch.span * chains_);
    evidence.stickiness = std::min(1 + excess_gap(), most_stickiness);
    const double doubtful = double(least_steps() * chains_);
    evidence.doubt = doubtful / (doubtful + steps_per_effective_draw * epoch.wanted_ess);
    allocation_.update(recent_, prices(), evidence);
  } else {
    allocation_.reprice(prices());
  }
  low_.resize(epoch.more_warmup ? dim() : 0), high_.resize(low_.size());
  for (Index i = 0; i < low_.size(); ++i) {
    low_[i] = quantile_of(cloud.row(i), tail_left_out);
    high_[i] = quantile_of(cloud.row(i), 1 - tail_left_out);
  }
}

void AutomaticTuner::describe(Plan& plan, const Block& block,
                              const ByMove<double>& acceptance) const {
  const Geometry& geometry = law_.geometry();
  PlanEntry& entry = plan.emplace_back(PlanEntry{"Automatic", block});
  entry.set("probabilities", allocation_.probabilities());
  if (gradient_tuner_) entry.set("gradient_share", trajectory_share());
  entry.set("components", double(law_.size()));
  entry.set("degrees", geometry.law.degrees);
  geometry.bijector.describe(entry);
  const Shape& shape = geometry.law.ellipsoid.shape;
  if (shape.pivots().cwiseQuotient(shape.standard_deviations()).minCoeff() < 1e-11) {
    entry.problems.push_back(text(
        "The draws spread along a ridge until rounding error stopped them, so the target may be "
        "improper. Check that the data or a prior identifies every parameter."));
  }
  modes_.describe(entry);
  const auto add = [&](Move move, std::string name) -> PlanEntry& {
    plan.push_back({std::move(name), block, 1});
    plan.back().set("acceptance", acceptance[move]);
    return plan.back();
  };
  add(Move::independent, "Independence");
  add(Move::local, "CrankNicolson").set("step", local_step_);
  add(Move::short_local, "CrankNicolson").set("step", short_step * local_step_);
  add(Move::along_axis, "AxisWalk").set("scale", Vector(axis_factor_ * axis_scales_));
  add(Move::dilation, "Dilation").set("necks", double(necks_.size()));
}

void AutomaticTuner::persist(Archive& archive) {
  archive(law_, gradient_tuner_, necks_, neck_bijector_, modes_, allocation_, random_, block_, low_,
          high_, axis_scales_, local_step_, axis_factor_, value_cost_, work_, work_at_refit_,
          work_at_neck_search_, chains_, width_, next_edge_search_, returns_left_, settled_gap_,
          uses_law_, missed_mass_);
  for (MoveRecord& record : recent_) archive(record);
}

}  // namespace hastings
