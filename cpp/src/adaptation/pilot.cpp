#include "hastings/adaptation/pilot.hpp"

#include "adaptation/climb.hpp"
#include "hastings/adaptation/optimal_rates.hpp"

namespace hastings {
namespace {

constexpr double creep_share = 0.15, plain_share = 0.02;
constexpr double longest_step = 0.6;  // Any longer, and a walk would fail just where jumps do.
constexpr double good_rate = 0.6;     // Of jumps. Above it, a better surrogate would gain little.

}  // namespace

Pilot::Pilot(Setup& setup, const Block& block) : Pilot(setup, block, Survey(setup, block)) {}

Pilot::Pilot(Setup& setup, const Block& block, const Survey& survey)
    : surrogate_(setup.space, block, survey.peaks()),
      isolated_modes_(survey.isolated()),
      whole_(block.empty()),
      may_move_(whole_ && setup.may_move),
      log_mass_(survey.peaks()[0].log_mass),
      summit_(may_move_ ? setup.evaluate(survey.peaks()[0].point())[0] : infinity),
      step_(std::min(longest_step, 3 / std::sqrt(double(surrogate_.geometry().dim())))) {}

Vector Pilot::probabilities() const {
  const double local = 1 - plain_share - jump_share_;
  return Vector{{jump_share_, local * (1 - creep_share), local * creep_share, plain_share}};
}

Shape Pilot::plain_shape() const {
  const Geometry& geometry = surrogate_.geometry();
  return Warp()
      .translate(geometry.law.ellipsoid, geometry.warp)
      .shape.scaled(optimal_scale(geometry.dim()) / 2);
}

// A surrogate that already works needs no more draws, and a poor one is worth improving. Bends
// reach a little further into the tails at each refit, and must be left to finish.
Needs Pilot::needs() const {
  const double dim = double(surrogate_.geometry().dim());
  double ess = recent_[jump].mean() > good_rate && surrogate_.plain() ? 0 : 150 + 10 * dim;
  if (!surrogate_.bends().empty()) ess += (improving_ ? 100 : 15) * dim;
  return {.tunes = true, .restart = restart_, .warmup_ess = ess};
}

void Pilot::adapt(const Epoch& epoch, const Rates& accepted, const Total& outside) {
  improving_ = accepted[jump].mean() > recent_[jump].mean() + 0.04;
  for (const Move move : {jump, walk, creep}) {
    if (accepted[move].count == 0) continue;
    const double memory = move == walk ? 0 : 0.3;
    recent_[move] = {memory * recent_[move].sum, memory * recent_[move].count};
    recent_[move].add(accepted[move]);
  }
  tune(accepted[walk].count > 0, epoch);
  restart_ = may_move_ && epoch.more_warmup && found_better_mode(epoch);
  const bool find_edges =
      whole_ && outside.sum > 0 && epoch.steps >= next_edge_search_ && epoch.ess > 12;
  if (find_edges) next_edge_search_ = 5 * epoch.steps;
  surrogate_.refit(
      epoch, {recent_[jump].mean() < good_rate || !surrogate_.plain(), Rewarp::freely, find_edges});
}

void Pilot::tune(bool walked, const Epoch& epoch) {
  const double travel = recent_[walk].mean() * square(step_) / (1 + std::sqrt(1 - square(step_)));
  const double odds = square(recent_[jump].mean() / (0.5 * travel + 1e-12));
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
