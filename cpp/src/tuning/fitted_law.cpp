#include "hastings/tuning/fitted_law.hpp"

#include "hastings/base/knob.hpp"

namespace hastings {
namespace {

/// A Cauchy law has this share, so that target / law is bounded for nearly any tail (Hesterberg,
/// 1995).
#define defensive_share knob("defensive", 0.08)
/// The modes that the search found keep this share between them, whatever the draws say.
constexpr double modes_share = 0.2;
/// Weights are raised to this power, which sends more proposals to the light components at the
/// frontier of what has been seen.
#define flattening knob("flat", 0.7)
/// Jumps reach this many ranges of the draws, and at least this many scales of the law.
#define ranges_reached knob("ranges", 2)
#define scales_reached knob("scales", 12)

double median_of(Vector values) {
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace

FittedLaw::FittedLaw(const Space& space, const Block& block, const std::vector<Peak>& peaks)
    : geometry_(space, block, peaks[0]),
      mixture_{{{geometry_.law.ellipsoid, 1, geometry_.law.degrees}}},
      whole_(block.empty()) {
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
  for (Component& component : all) total += component.weight = std::pow(component.weight, flattening);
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
  return knob("refit", 16) * double(std::min(geometry_.cloud_size(epoch), epoch.draws.size() * epoch.draws.chains())) * mixture_.update_cost();
}

Sample FittedLaw::sample_of(const Matrix& cloud, const Epoch& epoch) const {
  Sample sample{geometry_.bijector.unconstrained(cloud)};
  const Index length = cloud.cols() / epoch.draws.chains();
  const Index unseen = divide_up(length * (epoch.steps - fitted_at_), std::max<Index>(epoch.span, 1));
  for (Index j = 0; j < cloud.cols(); ++j) {
    if (j % length >= length - unseen) sample.unseen.push_back(j);
  }
  if (!whole_) return sample;
  sample.log_density =
      epoch.draws.cloud(Block{epoch.draws.width()}, geometry_.cloud_size(epoch)).transpose();
  for (Index j = 0; j < cloud.cols(); ++j)
    sample.log_density[j] += geometry_.bijector.log_jacobian(&cloud(0, j));
  return sample;
}

void FittedLaw::refit(const Epoch& epoch, Effort effort) {
  const auto cloud = geometry_.cloud(epoch);
  if (!cloud) return;
  Sample sample = sample_of(*cloud, epoch);
  if (sample.unseen.empty()) return;
  if (whole_) {
    const Vector gaps = sample.log_density(sample.unseen) -
                        log_density_of(components(), sample.points(Eigen::all, sample.unseen));
    gap_ = gaps.allFinite() ? gaps.maxCoeff() - median_of(gaps) : 0;
  }
  if (!modes_.empty()) effort = {effort.grow};  // A guessed edge could fence a mode off.
  const Bijector before = geometry_.bijector;
  if (effort.find_edges) geometry_.discover_edges(*cloud, epoch);
  geometry_.refit(*cloud, effort.retransform);

  std::vector<Component>& parts = mixture_.components;
  if (before.bounds != geometry_.bijector.bounds) {
    sample = sample_of(*cloud, epoch);
    for (Component& part : parts)
      part.ellipsoid = geometry_.bijector.translate(part.ellipsoid, before);
  }
  parts[0] = {geometry_.law.ellipsoid, parts[0].weight, geometry_.law.degrees};
  std::erase_if(parts, [](const Component& part) { return !part.ellipsoid.centre.allFinite(); });
  fitted_at_ = epoch.steps;
  if (!sample.points.allFinite()) return;
  const bool grows = effort.grow && geometry_.dim() <= most_dimensions;
  mixture_.update(sample, grows ? std::clamp<Index>(size() / 2, 2, 8) : 0);
  limit_jumps(sample.points.rowwise().minCoeff(), sample.points.rowwise().maxCoeff());
}

void FittedLaw::limit_jumps(const Vector& low, const Vector& high) {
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
