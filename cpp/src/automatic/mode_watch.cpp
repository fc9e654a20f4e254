#include "hastings/automatic/mode_watch.hpp"

#include "optimise/climb.hpp"

namespace hastings {
namespace {

/// A funnel rises without end, so climbs must be few.
constexpr Index most_climbs = 3;
/// In nats: more than rounding, or a rough summit, could explain.
constexpr double clear_gain = 5;

}  // namespace

ModeWatch::ModeWatch(Setup& setup, const ModeSearch& search, bool placed)
    : isolated_(search.isolated()),
      climbs_left_(placed ? most_climbs : 0),
      log_mass_(search.peaks()[0].log_mass),
      summit_(placed ? setup.evaluate(search.peaks()[0].point())[0] : infinity) {}

void ModeWatch::adapt(const Epoch& epoch) {
  restart_ = false;
  const Draws& draws = epoch.draws;
  if (!epoch.more_warmup || draws.size() == 0 || climbs_left_ == 0) return;
  const auto height = [&](Index chain) { return draws.log_density(chain, draws.size() - 1); };
  const Index best = std::ranges::max(Space{draws.chains()}.listed({}), {}, height);
  if (!(height(best) > summit_ + clear_gain)) return;
  --climbs_left_;
  summit_ = height(best);
  Climb climb(Objective(epoch.evaluate, {}),
              Vector::Map(draws.row(best, draws.size() - 1), draws.width()));
  while (climb.advance()) {
  }
  restart_ = climb.peak().summit && climb.peak().log_mass > log_mass_ + clear_gain;
}

void ModeWatch::describe(PlanEntry& entry) const {
  if (isolated_ == 0) return;
  entry.problems.push_back(
      text("The chains found ", isolated_ + 1,
           " modes with almost no probability between them, and there may be others. Start more "
           "chains from widely spread points, or rule out symmetric copies of a mode with a "
           "constraint."));
}

}  // namespace hastings
