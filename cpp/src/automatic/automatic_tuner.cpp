#include "hastings/automatic/automatic_tuner.hpp"

#include <cstdio>

#include "hastings/base/knob.hpp"
#include "hastings/tuning/optimal_rates.hpp"
#include "optimise/climb.hpp"

namespace hastings {
namespace {

/// Any longer, and a local move would fail just where independent ones do.
constexpr double longest_local_step = 0.6;
/// A short local move is at most this share of a local one, and on average this many nats less.
constexpr double short_step = 0.3, short_shrinkage = 1.5;
/// Long trajectories are 4, 16 or 64 times the usual, with about the same work spent on each.
constexpr Index long_factor = 4, long_levels = 3;
/// In fewer dimensions the law can fit nearly anything.
constexpr Index fewest_for_trajectories = 3;
/// Above this rate of independent moves, and below this gap, a better law would gain little.
#define good_rate knob("good_rate", 0.5)
#define good_gap knob("good_gap", 2.5)
/// Of the records of earlier epochs.
constexpr double record_memory = 0.5;
/// Jumps are measured between these quantiles, so that no one far draw decides.
constexpr double tail_left_out = 0.02;

/// The operations that are spent on any target before it is trusted, and the most that are spent
/// on a law that still has gaps.
#define least_work knob("least", 1e8)
#define patient_work knob("patient", 1e9)

}  // namespace

AutomaticTuner::AutomaticTuner(Setup& setup, const Block& block)
    : AutomaticTuner(setup, block, ModeSearch(setup, block)) {}

AutomaticTuner::AutomaticTuner(Setup& setup, const Block& block, const ModeSearch& search)
    : law_(setup.space, block, search.peaks()),
      block_(setup.space.listed(block)),
      local_step_(std::min(longest_local_step, optimal_scale(dim()))),
      value_cost_(setup.costs.known_value()),
      chains_(setup.starts.cols()),
      whole_(block.empty()),
      isolated_modes_(search.isolated()),
      may_move_(whole_ && setup.may_move),
      log_mass_(search.peaks()[0].log_mass),
      summit_(may_move_ ? setup.evaluate(search.peaks()[0].point())[0] : infinity) {
  const bool real = std::ranges::none_of(block_, [&](Index i) { return setup.space.is_integer(i); });
  if (setup.costs.has_gradient && real && (!whole_ || dim() >= fewest_for_trajectories)) {
    gradient_tuner_.emplace(setup, block, StrideOptions(), search.peaks()[0]);
    uses_law_ = dim() <= FittedLaw::most_dimensions || search.peaks().size() > 1;
    may_move_ &= dim() <= dense_limit;
  }
  scale_axes();
  allocation_ = Allocation(prices());
}

MovePlan AutomaticTuner::next_move(ScalarRandom& random) const {
  switch (const Move move = allocation_.choose(random.uniform())) {
    case local:
      return {move, local_step_};
    case short_local:
      return {move, short_step * local_step_, short_shrinkage};
    case along_axis: {
      const Index axis = random.below(dim());
      return {move, axis_factor_ * axis_scales_[axis], 0, axis};
    }
    case long_trajectory: {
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
  Allocation::Prices prices;
  prices.fill(infinity);
  const double storing = draw_cost * double(dim() + 1);
  prices[along_axis] = value_cost_ + storing;
  if (uses_law_)
    prices[independent] = prices[local] = prices[short_local] = value_cost_ + storing + law_.proposal_cost();
  if (!gradient_tuner_) return prices;
  const double steps = double(gradient_tuner_->settings().steps);
  const MoveRecord& usual = recent_[trajectory];
  const double gradients = std::max(steps, usual.gradients / (usual.accepted.count + 1e-9));
  prices[trajectory] = gradient_tuner_->step_cost(gradients);
  prices[long_trajectory] = gradient_tuner_->step_cost(gradients * long_factor * long_levels);
  return prices;
}

bool AutomaticTuner::trajectories_lead() const {
  return allocation_.share_of_work(trajectory) + allocation_.share_of_work(long_trajectory) > 0.5;
}

bool AutomaticTuner::law_is_poor() const {
  const Total& accepted = recent_[independent].accepted;
  return uses_law_ && (!(accepted.mean() > good_rate) || law_.gap() > good_gap);
}

Needs AutomaticTuner::needs() const {
  const bool outdone = trajectories_lead() && allocation_.reliability() > knob("outdone", 0.3);
  Needs needs{.tunes = true, .restart = restart_, .checks_excursions = true};
  if (law_is_poor() && !outdone) {
    needs.warmup_ess = 150 + 10 * double(dim());
    needs.unsettled = law_.gap() > good_gap && work_ < patient_work && low_.size() > 0;
  }
  needs.least_steps = Index(least_work / allocation_.step_cost()) / chains_;
  if (trajectories_lead()) {
    needs.include(gradient_tuner_->needs());
    const double steps = needs.leapfrog_steps, chance = allocation_.probabilities()[trajectory];
    needs.leapfrog_steps = std::max(chance * steps, 1.0);
  }
  return needs;
}

void AutomaticTuner::adapt(const Epoch& epoch, const ByMove<MoveRecord>& records,
                           const TrajectoryStatistics& trajectories,
                           const Divergences& divergences) {
  if (epoch.warming_up) {
    double outside = trajectories.outside;
    for (Index move = 0; move < move_count; ++move) {
      const MoveRecord earlier = std::exchange(recent_[move], records[move]);
      recent_[move].add(earlier, record_memory);
      work_ += records[move].accepted.count * allocation_.step_cost();
      outside += records[move].outside;
    }
    tune_sizes(records);
    restart_ = may_move_ && epoch.more_warmup && found_better_mode(epoch);
    refit_law(epoch, outside > 0);
  }
  if (gradient_tuner_)
    gradient_tuner_->adapt(epoch, trajectories, divergences, law_.geometry().bijector);
  if (epoch.warming_up) scale_axes(), allocate(epoch);
  if (knob("log", 0)) {
    std::printf("%s %ld ess %.0f work %.0e K %ld gap %.1f rel %.2f deg %.1f tr %zu step %.2f |", epoch.warming_up ? "W" : "S", epoch.steps, epoch.ess, work_, law_.size(), law_.gap(), allocation_.reliability(), law_.geometry().law.degrees, law_.geometry().bijector.bounds.size(), local_step_);
    for (Index m = 0; m < move_count; ++m) std::printf(" %.2f/%.2f", allocation_.share_of_work(Move(m)), records[m].accepted.mean());
    if (gradient_tuner_) std::printf(" | h %.3f L %ld g %.1f div %.0f", gradient_tuner_->settings().step_size, gradient_tuner_->settings().steps, records[trajectory].gradients / records[trajectory].accepted.count, trajectories.divergences.count);
    std::printf("\n");
    std::fflush(stdout);
  }
}

void AutomaticTuner::tune_sizes(const ByMove<MoveRecord>& records) {
  // A noisy density rejects even the shortest move, so the others are judged against that.
  const Total& shortest = recent_[short_local].accepted;
  const double ceiling = std::clamp((shortest.sum + 5) / (shortest.count + 5) / 0.85, 0.2, 1.0);
  const auto correction = [&](Move move, double goal) {
    const auto [sum, count] = records[move].accepted;
    return count == 0 ? 1 : std::pow(scale_correction(sum / count / ceiling, goal), count / (count + 10));
  };
  local_step_ = std::clamp(local_step_ * correction(local, optimal_rate(dim())), 1e-100, longest_local_step);
  axis_factor_ = std::clamp(axis_factor_ * correction(along_axis, knob("axis_rate", 0.35)), 1e-100, 1e100);
}

void AutomaticTuner::refit_law(const Epoch& epoch, bool hit_edges) {
  // In few dimensions a first look for edges costs less than waiting to stumble on one.
  const bool first_look = next_edge_search_ == 0 && dim() <= 12;
  const bool find_edges = whole_ && (first_look || hit_edges) && epoch.steps >= next_edge_search_ &&
                          (epoch.ess > 12 || (trajectories_lead() && epoch.steps > 100));
  if (find_edges) next_edge_search_ = (trajectories_lead() ? 2 : 5) * epoch.steps;
  if (!uses_law_) return find_edges ? law_.transform_edges(epoch) : void();
  // A mixture takes far longer to fit than an epoch of a cheap target takes to run.
  const bool affordable = law_.size() == 1 || work_ - work_at_refit_ > law_.refit_cost(epoch);
  if (!affordable && !find_edges && epoch.more_warmup) return;
  work_at_refit_ = work_;
  const bool outdone = trajectories_lead() && allocation_.reliability() > knob("outdone", 0.3);
  const bool grow = law_is_poor() && !outdone && epoch.ess > knob("grow_ess", 10) + 2 * double(dim());
  law_.refit(epoch, {grow, whole_ ? Retransform::freely : Retransform::within_bounds, find_edges});
}

void AutomaticTuner::scale_axes() {
  const auto widths = [](const Shape& shape) -> Vector {
    if (shape.is_diagonal()) return shape.pivots();
    return shape.inverse().dense().colwise().norm().cwiseInverse();
  };
  const Geometry& geometry = law_.geometry();
  const GradientSettings* settings = uses_law_ ? nullptr : &gradient_tuner_->settings();
  const Bijector& bijector = settings ? settings->bijector : geometry.bijector;
  const Vector centre = settings ? (settings->low + settings->high) / 2 : geometry.law.ellipsoid.centre;
  axis_scales_ = 2 * widths(settings ? settings->metric.shape() : geometry.law.ellipsoid.shape)
                     .cwiseProduct(bijector.slopes(bijector.constrained(centre)).cwiseAbs());
}

void AutomaticTuner::allocate(const Epoch& epoch) {
  if (epoch.draws.size() == 0) return;
  Matrix cloud = epoch.draws.cloud(block_, std::clamp<Index>(200'000 / dim(), 64, 1000));
  if (low_.size() > 0) {
    Matrix held = cloud;
    for (auto x : held.colwise()) x = x.cwiseMax(low_).cwiseMin(high_);
    // Thinned draws can show only so much, and a block's may be held back by the rest.
    const double stored = double(epoch.draws.size() * chains_);
    std::optional<double> ess_per_step;
    if (whole_ && epoch.ess > 20)
      ess_per_step = epoch.ess / std::max(1 - epoch.ess / stored, 0.01) / double(epoch.span * chains_);
    allocation_.update(recent_, prices(), mean_of((held.colwise() - mean_of(held)).cwiseAbs2()),
                       ess_per_step);
  }
  low_.resize(epoch.more_warmup ? dim() : 0), high_.resize(low_.size());
  const auto left_out = Index(tail_left_out * double(cloud.cols()));
  for (Index i = 0; i < low_.size(); ++i) {
    Vector values = cloud.row(i);
    std::nth_element(values.begin(), values.begin() + left_out, values.end());
    low_[i] = values[left_out];
    std::nth_element(values.begin(), values.end() - left_out - 1, values.end());
    high_[i] = values[values.size() - left_out - 1];
  }
}

// A chain far above the known summit may have stumbled into a mode that the search missed.
bool AutomaticTuner::found_better_mode(const Epoch& epoch) {
  const Draws& draws = epoch.draws;
  if (draws.size() == 0 || climbs_left_ == 0) return false;
  const auto height = [&](Index chain) { return draws.log_density(chain, draws.size() - 1); };
  const Index best = std::ranges::max(Space{draws.chains()}.listed({}), {}, height);
  if (!(height(best) > summit_ + 5)) return false;
  --climbs_left_;
  summit_ = height(best);
  Climb climb(Objective(epoch.evaluate, {}),
              Vector::Map(draws.row(best, draws.size() - 1), draws.width()));
  while (climb.advance()) {
  }
  return climb.peak().summit && climb.peak().log_mass > log_mass_ + 5;
}

void AutomaticTuner::describe(Plan& plan, const Block& block, const ByMove<double>& acceptance) const {
  const Geometry& geometry = law_.geometry();
  PlanEntry entry{"Automatic", block};
  entry.set("probabilities", allocation_.probabilities());
  if (gradient_tuner_)
    entry.set("gradient_share", allocation_.share_of_work(trajectory) + allocation_.share_of_work(long_trajectory));
  entry.set("components", double(law_.size()));
  entry.set("degrees", geometry.law.degrees);
  geometry.bijector.describe(entry);
  const Shape& shape = geometry.law.ellipsoid.shape;
  if (shape.pivots().cwiseQuotient(shape.standard_deviations()).minCoeff() < 1e-11) {
    entry.problems.push_back(
        "The draws spread along a ridge until rounding error stopped them, so the target may be "
        "improper. Check that the data or a prior identifies every parameter.");
  }
  if (isolated_modes_ > 0) {
    entry.problems.push_back(
        text("The chains found ", isolated_modes_ + 1,
             " modes with almost no probability between them, and there may be others. Start more "
             "chains from widely spread points, or rule out symmetric copies of a mode with a "
             "constraint."));
  }
  plan.push_back(std::move(entry));
  const auto add = [&](Move move, std::string name) -> PlanEntry& {
    plan.push_back({std::move(name), block, 1});
    return plan.back().set("acceptance", acceptance[move]), plan.back();
  };
  add(independent, "Independence");
  add(local, "CrankNicolson").set("step", local_step_);
  add(short_local, "CrankNicolson").set("step", short_step * local_step_);
  add(along_axis, "AxisWalk").set("scale", Vector(axis_factor_ * axis_scales_));
}

void AutomaticTuner::persist(Archive& archive) {
  archive(law_, gradient_tuner_, allocation_, block_, low_, high_, axis_scales_, local_step_,
          axis_factor_, value_cost_, work_, work_at_refit_, chains_, next_edge_search_, whole_,
          uses_law_, isolated_modes_, climbs_left_, may_move_, restart_, log_mass_, summit_);
  for (MoveRecord& record : recent_) archive(record);
}

}  // namespace hastings
