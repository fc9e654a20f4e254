#include "hastings/automatic/pilot.hpp"

#include "hastings/tuning/optimal_rates.hpp"
#include "optimise/climb.hpp"

namespace hastings {
namespace {

constexpr double creep_share = 0.15, plain_share = 0.02;
constexpr double longest_step = 0.6;  // Any longer, and a walk would fail just where jumps do.
constexpr double good_rate = 0.6;     // Of jumps. Above it, a better surrogate would gain little.
constexpr Index fewest_for_hmc = 3;   // Dimensions. In fewer, a surrogate can fit nearly anything.
constexpr double insurance = 0.1;     // The surrogate's share of steps when HMC steps lead.

}  // namespace

Pilot::Pilot(Setup& setup, const Block& block) : Pilot(setup, block, Survey(setup, block)) {}

Pilot::Pilot(Setup& setup, const Block& block, const Survey& survey)
    : surrogate_(setup.space, block, survey.peaks()),
      isolated_modes_(survey.isolated()),
      several_peaks_(survey.peaks().size() > 1),
      whole_(block.empty()),
      may_move_(whole_ && setup.may_move),
      log_mass_(survey.peaks()[0].log_mass),
      summit_(may_move_ ? setup.evaluate(survey.peaks()[0].point())[0] : infinity),
      step_(std::min(longest_step, 3 / std::sqrt(double(surrogate_.geometry().dim())))) {
  const Index dim = surrogate_.geometry().dim();
  const bool real = std::ranges::none_of(setup.space.listed(block),
                                         [&](Index i) { return setup.space.is_integer(i); });
  if (!setup.costs.has_gradient || (whole_ && dim < fewest_for_hmc) || !real) return;
  tuner_.emplace(setup, block, StrideOptions(), survey.peaks()[0]);
  uses_surrogate_ = dim <= Surrogate::most_dimensions || several_peaks_;
  hmc_leads_ = !uses_surrogate_;
  hmc_share_ = uses_surrogate_ ? 0.5 : 1 - plain_share;
  may_move_ &= dim <= dense_limit;
}

Vector Pilot::probabilities() const {
  if (!uses_surrogate_) return Vector{{0, 0, 0, plain_share}};
  const double local = 1 - plain_share - jump_share_;
  return (1 - hmc_share_) *
         Vector{{jump_share_, local * (1 - creep_share), local * creep_share, plain_share}};
}

Shape Pilot::plain_shape() const {
  const Geometry& geometry = surrogate_.geometry();
  if (!uses_surrogate_) {
    const GradientSettings& settings = tuner_->settings();
    const Vector slopes =
        settings.bijector.slopes(settings.bijector.constrained((settings.low + settings.high) / 2));
    return settings.metric.shape().stretched(slopes * optimal_scale(geometry.dim()) / 2);
  }
  return Bijector()
      .translate(geometry.law.ellipsoid, geometry.bijector)
      .shape.scaled(optimal_scale(geometry.dim()) / 2);
}

// A surrogate that already works needs no more draws, and a poor one is worth improving. Bends
// reach a little further into the tails at each refit, and must be left to finish.
Needs Pilot::needs() const {
  const double dim = double(surrogate_.geometry().dim());
  double ess = recent_[jump].mean() > good_rate && surrogate_.plain() ? 0 : 150 + 10 * dim;
  if (!surrogate_.bends().empty()) ess += (improving_ ? 100 : 15) * dim;
  // A neck is fitted only as deep as draws have been, so rare depths need many of them.
  if (surrogate_.bends().has_neck()) ess = std::max(ess, 3000.0);
  Needs needs{.tunes = true, .restart = restart_, .warmup_ess = ess, .unsettled = late_neck_};
  if (hmc_leads_ && !(uses_surrogate_ && tuner_->diverged_lately())) needs.warmup_ess = 0;
  if (hmc_leads_) needs.include(tuner_->needs());
  return needs;
}

void Pilot::adapt(const Epoch& epoch, const Report& report) {
  const Rates& accepted = report.accepted;
  const auto tune_hmc = [&] {
    tuner_->adapt(epoch, report.trajectories, report.divergences, surrogate_.geometry().bijector);
  };
  if (!epoch.warming_up) return tuner_ ? tune_hmc() : void();
  improving_ = accepted[jump].mean() > recent_[jump].mean() + 0.04;
  for (const Move move : {jump, walk, creep}) {
    if (accepted[move].count == 0) continue;
    const double memory = move == walk ? 0 : 0.3;
    recent_[move] = {memory * recent_[move].sum, memory * recent_[move].count};
    recent_[move].add(accepted[move]);
  }
  tune(accepted[walk].count > 0, epoch);
  restart_ = may_move_ && epoch.more_warmup && found_better_mode(epoch);
  // In few dimensions a first look for edges costs less than waiting to stumble on one.
  const bool first_look = next_edge_search_ == 0 && surrogate_.geometry().dim() <= 12;
  const bool suspect_edges = first_look || report.outside.sum + report.trajectories.outside > 0;
  const bool find_edges = whole_ && suspect_edges && epoch.steps >= next_edge_search_ &&
                          (epoch.ess > 12 || (hmc_leads_ && epoch.steps > 100));
  if (find_edges) next_edge_search_ = (hmc_leads_ ? 2 : 5) * epoch.steps;
  if (uses_surrogate_) {
    // Refining takes longer than easy HMC steps on a cheap target would.
    const bool outdone = hmc_leads_ && !tuner_->diverged_lately() && tuner_->efficiency() > 2e-6;
    const bool refine = (recent_[jump].mean() < good_rate && !outdone) || !surrogate_.plain();
    const bool had_neck = surrogate_.bends().has_neck();
    if (find_edges || can_afford_refit(epoch))
      surrogate_.refit(
          epoch, {refine, whole_ ? Retransform::freely : Retransform::within_bounds, find_edges});
    late_neck_ = !epoch.more_warmup && !had_neck && surrogate_.bends().has_neck();
  } else if (find_edges) {
    surrogate_.transform_edges(epoch);
  }
  if (!tuner_) return;
  tune_hmc();
  if (uses_surrogate_) share_out(epoch);
}

double Pilot::walk_travel() const {
  return recent_[walk].mean() * square(step_) / (1 + std::sqrt(1 - square(step_)));
}

// Jumps fail again and again in the same places, so they give less than their rate suggests.
double Pilot::surrogate_efficiency() const {
  const double dim = double(surrogate_.geometry().dim());
  // A block's jumps are accepted only within its conditional, so they also go less far.
  const double reach = whole_ ? 1 : std::pow(recent_[jump].mean(), 2 / dim);
  const double travel = reach * (jump_share_ * std::pow(recent_[jump].mean(), 1.3) +
                                 (1 - jump_share_) * walk_travel());
  return travel / (2 - travel) / surrogate_step_cost();
}

double Pilot::surrogate_step_cost() const {
  const double dim = double(surrogate_.geometry().dim());
  const double layers = double(surrogate_.components().size() + surrogate_.bends().layers->size());
  return tuner_->value_cost() + layers * (150 + 2 * dim * dim) + draw_cost * (dim + 1);
}

// Bends and parts take far longer to fit than an epoch of a cheap target takes to run. They wait
// until the steps since the last fit have cost a fair share of the next.
bool Pilot::can_afford_refit(const Epoch& epoch) {
  if (tuner_ && !surrogate_.plain() && epoch.more_warmup) {
    const double dim = double(surrogate_.geometry().dim());
    const double layers =
        double(surrogate_.components().size() + 2 * surrogate_.bends().layers->size());
    const double points = std::clamp(8 * epoch.ess, 1000 + 20 * dim, 12000 + 100 * dim);
    const double step =
        std::lerp(surrogate_step_cost(), tuner_->step_cost(tuner_->settings().steps), hmc_share_);
    const double spent = step * double((epoch.steps - refitted_at_) * epoch.draws.chains());
    if (spent < 60 * points * layers * (dim * dim + 10 * dim)) return false;
  }
  refitted_at_ = epoch.steps;
  return true;
}

void Pilot::share_out(const Epoch& epoch) {
  if (tuner_->efficiency() > 0) {
    // Where HMC steps diverge they may miss mass, and bends are made for just such targets.
    const double trust = tuner_->diverged_lately() ? 0.15 : 1;
    advantage_ = 0.3 * advantage_ +
                 0.7 * std::log(trust * tuner_->efficiency() / (surrogate_efficiency() + 1e-300));
  }
  hmc_leads_ = advantage_ > 0;
  if (hmc_leads_ && (several_peaks_ || surrogate_.has_parts())) {
    hmc_share_ = 0.5;  // Only jumps cross between the parts of a mixture.
  } else if (hmc_leads_) {
    hmc_share_ = epoch.more_warmup ? 0.7 : 1 - insurance;
  } else {
    const double price = tuner_->step_cost(tuner_->settings().steps) / tuner_->step_cost(1);
    hmc_share_ = epoch.more_warmup ? 0.3 / std::sqrt(price) : 0;
  }
}

void Pilot::tune(bool walked, const Epoch& epoch) {
  const double odds = square(recent_[jump].mean() / (0.5 * walk_travel() + 1e-12));
  // Jumps that are accepted, while the chains still mix slowly, reach only part of the target.
  const double promised = 0.2 * recent_[jump].mean() * double(epoch.steps * epoch.draws.chains());
  jump_share_ =
      std::clamp(odds / (1 + odds), 0.05, std::clamp(3 * epoch.ess / promised, 0.3, 0.85));
  if (!walked) return;
  // A noisy density rejects even the shortest move, so the walk is judged against the creep.
  const double ceiling = std::clamp(recent_[creep].mean() / 0.85, 0.2, 1.0);
  const double correction =
      scale_correction(recent_[walk].mean() / ceiling, optimal_rate(surrogate_.geometry().dim()));
  const double trust = recent_[walk].count / (recent_[walk].count + 10);
  step_ = std::clamp(step_ * std::pow(correction, trust), 1e-100, longest_step);
}

// A chain far above the known summit may have stumbled into a mode that the survey missed.
bool Pilot::found_better_mode(const Epoch& epoch) {
  const Draws& draws = epoch.draws;
  if (draws.size() == 0 || climbs_left_ == 0) return false;
  const auto height = [&](Index chain) { return draws.log_density(chain, draws.size() - 1); };
  const Index best = std::ranges::max(Space{draws.chains()}.listed({}), {}, height);
  if (!(height(best) > summit_ + 5)) return false;
  --climbs_left_;
  summit_ = height(best);
  Climb climb(Terrain(epoch.evaluate, {}),
              Vector::Map(draws.row(best, draws.size() - 1), draws.width()));
  while (climb.advance()) {
  }
  return climb.peak().summit && climb.peak().log_mass > log_mass_ + 5;
}

void Pilot::describe(PlanEntry& entry) const {
  const Geometry& geometry = surrogate_.geometry();
  const Shape& shape = geometry.law.ellipsoid.shape;
  entry.set("probabilities", probabilities());
  if (tuner_) entry.set("gradient_share", hmc_share_);
  entry.set("components", double(surrogate_.components().size()));
  entry.set("degrees", surrogate_.degrees());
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
}

}  // namespace hastings
