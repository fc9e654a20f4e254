#include "hastings/tuning/fitted_law.hpp"

#include "optimise/objective.hpp"

namespace hastings {
namespace {

/// A Cauchy law has this share, so that target / law is bounded for nearly any tail (Hesterberg,
/// 1995).
constexpr double defensive_share = 0.08;
/// The modes that the search found keep this share between them, whatever the draws say.
constexpr double modes_share = 0.2;
/// Weights are raised to this power, which sends more proposals to the light components at the
/// frontier of what has been seen.
constexpr double flattening = 0.5;
/// Jumps reach this many ranges of the draws, and at least this many scales of the law.
constexpr double ranges_reached = 2;
constexpr double scales_reached = 12;

/// A new bijector carries components over only to first order, which would spoil thin ones.
constexpr Index most_to_retransform = 4;
/// On a block, each draw whose gap is measured costs an evaluation.
constexpr Index most_measured = 400;

}  // namespace

FittedLaw::FittedLaw(Setup& setup, const Block& block, const std::vector<Peak>& peaks)
    : geometry_(setup.space, block, peaks[0]),
      mixture_{{{geometry_.law.ellipsoid, 1, geometry_.law.degrees}}},
      block_(setup.space.listed(block)),
      random_(setup.random()) {
  if (peaks.size() > 1) modes_ = peaks;
  for (const Peak& mode : modes_) {
    const double weight = std::max(std::exp(mode.log_mass - peaks[0].log_mass), modes_share);
    mixture_.components.push_back({mode.ellipsoid, weight, geometry_.law.degrees});
  }
  limit_jumps(peaks[0].ellipsoid.centre, peaks[0].ellipsoid.centre);
}

std::vector<Component> FittedLaw::components() const {
  std::vector<Component> all = mixture_.components;
  double total = 0;
  for (Component& component : all)
    total += component.weight = std::pow(component.weight, flattening);
  for (Component& component : all) component.weight *= (1 - defensive_share) / total;
  all.push_back({geometry_.law.ellipsoid, defensive_share, std::min(geometry_.law.degrees, 1.0)});
  for (const Peak& mode : modes_) {
    const Ellipsoid there = geometry_.bijector.translate(mode.ellipsoid, mode.bijector);
    if (there.centre.allFinite())
      all.push_back({there, modes_share / double(modes_.size()), geometry_.law.degrees});
  }
  return all;
}

double FittedLaw::proposal_cost() const {
  const double dim = double(geometry_.dim());
  const double product = geometry_.law.ellipsoid.shape.is_diagonal() ? 3 * dim : dim * dim;
  return double(size() + 1 + std::ssize(modes_)) * (150 + 2 * product);
}

double FittedLaw::refit_cost(const Epoch& epoch) const {
  return double(std::min(geometry_.cloud_size(epoch), epoch.draws.size() * epoch.draws.chains())) *
         mixture_.update_cost();
}

GapSearch FittedLaw::gaps_in(const Matrix& cloud, const Epoch& epoch) const {
  Matrix points = geometry_.bijector.unconstrained(cloud);
  if (geometry_.dim() < epoch.draws.width()) {
    points = points(Eigen::all, Eigen::seq(0, Eigen::last, divide_up(cloud.cols(), most_measured)))
                 .eval();
    return {components(), points,
            conditional_at(epoch, block_, geometry_.bijector).heights(points)};
  }
  Vector values =
      epoch.draws.cloud(Block{epoch.draws.width()}, geometry_.cloud_size(epoch)).transpose();
  for (Index j = 0; j < cloud.cols(); ++j)
    values[j] += geometry_.bijector.log_jacobian(&cloud(0, j));
  return {components(), points, values};
}

Block FittedLaw::unseen(Index points, const Epoch& epoch) const {
  const Index length = points / epoch.draws.chains();
  const Index newest =
      divide_up(length * (epoch.steps - fitted_at_), std::max<Index>(epoch.span, 1));
  Block columns;
  for (Index j = 0; j < points; ++j) {
    if (j % length >= length - newest) columns.push_back(j);
  }
  return columns;
}

void FittedLaw::inspect(const Epoch& epoch) {
  found_ = 0;
  if (const auto cloud = geometry_.cloud(epoch)) gap_ = gaps_in(*cloud, epoch).widest_gap();
}

void FittedLaw::refit(const Epoch& epoch, Effort effort) {
  const auto cloud = geometry_.cloud(epoch);
  if (!cloud || epoch.steps == fitted_at_) return;
  if (!modes_.empty()) effort = {effort.search};  // A guessed edge could fence a mode off.
  const Bijector before = geometry_.bijector;
  const bool new_edges = effort.find_edges && geometry_.discover_edges(*cloud, epoch);
  geometry_.refit(
      *cloud, size() > most_to_retransform && !new_edges ? Retransform::never : effort.retransform);

  std::vector<Component>& parts = mixture_.components;
  if (before.bounds != geometry_.bijector.bounds) {
    for (Component& part : parts)
      part.ellipsoid = geometry_.bijector.translate(part.ellipsoid, before);
  }
  parts[0] = {geometry_.law.ellipsoid, parts[0].weight, geometry_.law.degrees};
  std::erase_if(parts, [](const Component& part) { return !part.ellipsoid.centre.allFinite(); });
  const Matrix points = geometry_.bijector.unconstrained(*cloud);
  if (!points.allFinite()) return;
  mixture_.update(points, unseen(points.cols(), epoch));
  fitted_at_ = epoch.steps;
  found_ = 0;
  if (effort.search > 0 && geometry_.dim() <= most_dimensions) {
    Objective objective = conditional_at(epoch, block_, geometry_.bijector);
    GapSearch search = gaps_in(*cloud, epoch);
    const std::vector<Component> added = search.run(
        [&](const Matrix& tried) { return objective.heights(tried); }, effort.search, random_);
    for (const Component& component : added) found_ += component.weight;
    searched_ += search.evaluations();
    mixture_.add(added);
  }
  limit_jumps(points.rowwise().minCoeff(), points.rowwise().maxCoeff());
}

void FittedLaw::limit_jumps(Vector low, Vector high) {
  for (const Component& part : mixture_.components)
    low = low.cwiseMin(part.ellipsoid.centre), high = high.cwiseMax(part.ellipsoid.centre);
  const Vector scales = geometry_.law.ellipsoid.shape.standard_deviations();
  Vector &centre = jump_limit_.centre, &reach = jump_limit_.reach;
  centre = (low + high) / 2;
  reach = (ranges_reached * (high - low)).cwiseMax(scales_reached * scales);
  for (const Peak& mode : modes_) {
    const Ellipsoid there = geometry_.bijector.translate(mode.ellipsoid, mode.bijector);
    if (!there.centre.allFinite()) continue;
    reach = reach.cwiseMax((there.centre - centre).cwiseAbs() +
                           scales_reached * there.shape.standard_deviations());
  }
}

void FittedLaw::transform_edges(const Epoch& epoch) {
  const auto cloud = geometry_.cloud(epoch);
  if (!cloud) return;
  geometry_.discover_edges(*cloud, epoch);
  geometry_.choose_bijector(*cloud, false);
}

}  // namespace hastings
