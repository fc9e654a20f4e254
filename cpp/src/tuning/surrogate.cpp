#include "hastings/tuning/surrogate.hpp"

#include "fit/bend_fit.hpp"
#include "fit/mixture_fit.hpp"

namespace hastings {
namespace {

constexpr double cover = 0.15;  // The single law stays in a mixture, to cover what the parts miss.
constexpr Index most_parts = 16, most_bends = 4;
constexpr double part_gain = 0.02, bend_gain = 0.03;  // In nats, to earn a place.

Ellipsoid unit_ball(Index dim) { return {Vector::Zero(dim), Shape::isotropic(dim, 1)}; }

double part_degrees(const StudentFit& whole) { return std::max(whole.degrees, 5.0); }

/// A density that does not vanish at an edge has a long tail in the logarithm, where chains would
/// stick. These are copies of the law, drawn out towards each of the few closest edges.
std::vector<Ellipsoid> edge_tails(const Geometry& geometry) {
  constexpr size_t most = 3;
  const Shape& shape = geometry.law.ellipsoid.shape;
  std::vector<Ellipsoid> tails;
  for (const Bound& edge : geometry.bijector.bounds) {
    const Vector row = shape.dense().row(edge.index);
    if (row.norm() < 0.2 || tails.size() == most) continue;
    const Vector towards = row.normalized();
    const double shift = edge.high == infinity ? -1.5 : edge.low == -infinity ? 1.5 : 0;
    const Matrix stretch = Matrix::Identity(row.size(), row.size()) + 2.5 * gram(towards);
    tails.push_back(
        geometry.law.ellipsoid.colour({shift * towards, Shape::of_covariance(stretch)}));
  }
  return tails;
}

}  // namespace

/// The draws' division into those to learn from and those to be judged on.
struct Surrogate::Trial {
  std::vector<Index> older, newer;
  double ess;
  std::optional<MixtureFit::Assignment> assignment;  ///< To the parts, before they are refitted.

  /// How well one t law, with independent axes or not, predicts points that are near a unit ball.
  double score(const Matrix& white, double degrees) const {
    MixtureFit single({{unit_ball(white.rows())}}, degrees);
    const Matrix testing = white(Eigen::all, newer);
    const double as_it_is = single.score(testing);
    single.improve(white(Eigen::all, older), ess, 2);
    return std::max(as_it_is, single.score(testing));
  }
};

Surrogate::Surrogate(const Space& space, const Block& block, const std::vector<Peak>& peaks)
    : geometry_(space, block, peaks[0]) {
  if (peaks.size() > 1) modes_ = peaks;
  const auto& [centre, shape] = peaks[0].ellipsoid;
  fit_fence(centre - 3 * shape.standard_deviations(), centre + 3 * shape.standard_deviations());
  for (const Peak& peak : modes_) {
    parts_.push_back({peak.ellipsoid, std::max(0.05, std::exp(peak.log_mass - peaks[0].log_mass))});
  }
}

double Surrogate::degrees() const {
  return parts_.empty() ? whole().degrees : part_degrees(whole());
}

std::vector<Component> Surrogate::components() const {
  std::vector<Component> components{{whole().ellipsoid, cover}};
  for (const auto& [ellipsoid, weight] : parts_) {
    components.push_back({ellipsoid, weight + cover / double(parts_.size())});
  }
  const double total = parts_.empty() ? cover : 1 + 2 * cover;
  // Draws thin out in a neck before the target does, so a fit to them alone would never go deeper.
  for (const Bend& bend : *bends_.layers) {
    if (bend.neck() == 0) continue;
    Ellipsoid deep = whole().ellipsoid;
    deep.centre[bend.driver] += 2.5 * bend.neck() * deep.shape.standard_deviations()[bend.driver];
    components.push_back({deep, 0.15 * total});
  }
  if (!bends_.empty() || geometry_.dim() > most_dimensions) return components;
  for (const Ellipsoid& tail : edge_tails(geometry_)) components.push_back({tail, 0.12 * total});
  return components;
}

void Surrogate::refit(const Epoch& epoch, Effort effort) {
  const auto cloud = geometry_.cloud(epoch);
  if (!cloud) return;
  const Index dim = geometry_.dim(), length = cloud->cols() / epoch.draws.chains();
  Trial trial{{}, {}, std::max(1.5 * epoch.ess, double(cloud->cols()) / 20)};
  for (Index j = 0; j < cloud->cols(); ++j) {
    const bool older = length < 3 ? j % 3 != 0 : j % length < 2 * length / 3;
    (older ? trial.older : trial.newer).push_back(j);
  }
  if (!parts_.empty())
    trial.assignment = MixtureFit(parts_, degrees()).assign(straightened(*cloud));
  if (!modes_.empty()) effort = {effort.refine};  // A guessed edge could fence a mode off.
  if (effort.find_edges) geometry_.discover_edges(*cloud, epoch);
  geometry_.refit(*cloud, effort.retransform);
  const bool refine = effort.refine && dim <= most_dimensions && trial.ess > double(20 + 4 * dim);
  if (dim > 1 && (refine || !bends_.empty())) fit_bends(*cloud, trial, refine);
  if (refine || !parts_.empty()) fit_parts(*cloud, trial, refine);
  fit_envelope(*cloud);
  const Matrix unconstrained = geometry_.bijector.unconstrained(*cloud);
  fit_fence(unconstrained.rowwise().minCoeff(), unconstrained.rowwise().maxCoeff());
}

void Surrogate::fit_fence(const Vector& low, const Vector& high) {
  const Vector spread = geometry_.law.ellipsoid.shape.standard_deviations();
  fence_ = {(low + high) / 2, (1.3 * (high - low)).cwiseMax(6 * spread)};
  for (const Peak& mode : modes_) {
    const auto [centre, shape] = geometry_.bijector.translate(mode.ellipsoid, mode.bijector);
    if (!centre.allFinite()) continue;
    fence_.reach = fence_.reach.cwiseMax((centre - fence_.centre).cwiseAbs() +
                                         6 * shape.standard_deviations());
  }
}

void Surrogate::fit_envelope(const Matrix& cloud) {
  envelope_.clear();
  for (const Peak& mode : modes_) {
    const Ellipsoid there = geometry_.bijector.translate(mode.ellipsoid, mode.bijector);
    if (there.centre.allFinite()) envelope_.push_back({there, 3 / double(modes_.size())});
  }
  if (plain()) return;
  // By moments, since a t law may shrink onto a spike.
  const Ellipsoid& law = geometry_.law.ellipsoid;
  const Matrix white = law.whiten(geometry_.bijector.unconstrained(cloud));
  Matrix moments = gram(white) / double(white.cols());
  if (!moments.allFinite()) return;
  moments.diagonal().array() += 0.2 + 1e-12 * moments.trace();
  envelope_.push_back({law.colour({Vector::Zero(white.rows()), Shape::of_covariance(moments)})});
}

void Surrogate::transform_edges(const Epoch& epoch) {
  const auto cloud = geometry_.cloud(epoch);
  if (!cloud) return;
  geometry_.discover_edges(*cloud, epoch);
  geometry_.choose_bijector(*cloud, false);
}

Matrix Surrogate::straightened(const Matrix& cloud) const {
  Matrix points = geometry_.bijector.unconstrained(cloud);
  for (const Bend& bend : *bends_.layers) straighten(bend, points);
  return points;
}

void Surrogate::fit_bends(const Matrix& cloud, const Trial& trial, bool refine) {
  Matrix points = geometry_.bijector.unconstrained(cloud);
  const Ellipsoid& plain = geometry_.law.ellipsoid;
  const double degrees = std::max(8.0, geometry_.law.degrees);
  double highest = trial.score(plain.whiten(points), degrees) - plain.shape.log_determinant();
  double log_jacobian = 0;
  std::vector<Bend> layers;
  const size_t most = std::min<size_t>(most_bends, bends_.layers->size() + 2 * refine);
  for (Matrix rehearsal = points; layers.size() < most && points.allFinite();) {
    std::vector<Index> drivers = likely_drivers(points, 2);
    if (layers.size() < bends_.layers->size()) {
      const Index before = (*bends_.layers)[layers.size()].driver;
      if (std::ranges::count(drivers, before) == 0) drivers.push_back(before);
    }
    std::optional<std::tuple<Index, Matrix, double>> best;
    double to_beat = highest + bend_gain;
    for (const Index driver : drivers) {
      const Bend bend = fit_bend(rehearsal(Eigen::all, trial.older), driver, 2 * trial.ess / 3);
      Matrix moved = rehearsal, judged = rehearsal(Eigen::all, trial.newer);
      straighten(bend, moved);
      const double total = log_jacobian + straighten(bend, judged);
      const double score = moved.allFinite() ? trial.score(moved, degrees) + total : -infinity;
      if (!(score > to_beat)) continue;
      highest = to_beat = score;
      best.emplace(driver, std::move(moved), total);
    }
    if (!best) break;
    Index driver;
    std::tie(driver, rehearsal, log_jacobian) = *best;
    straighten(layers.emplace_back(fit_bend(points, driver, trial.ess)), points);
  }
  if (!points.allFinite()) layers.clear();
  bends_.layers = std::make_shared<const std::vector<Bend>>(std::move(layers));
  straightened_.reset();
  if (bends_.empty()) return;
  straightened_.emplace(unit_ball(points.rows()));
  for (int pass = 0; pass < 2; ++pass) straightened_->update(points);
}

void Surrogate::fit_parts(const Matrix& cloud, const Trial& trial, bool refine) {
  const Ellipsoid& frame = whole().ellipsoid;
  const Matrix white = frame.whiten(straightened(cloud));
  const Matrix training = white(Eigen::all, trial.older), testing = white(Eigen::all, trial.newer);
  MixtureFit best({{unit_ball(white.rows())}}, part_degrees(whole()));
  double highest = trial.score(white, part_degrees(whole()));
  const auto consider = [&](MixtureFit candidate, int iterations) {
    candidate.improve(training, trial.ess, iterations);
    const double score = candidate.score(testing);
    if (!(score > highest + part_gain)) return;
    highest = score;
    best = std::move(candidate);
  };
  if (trial.assignment) {
    MixtureFit present = best;
    present.maximise(white, *trial.assignment, trial.ess);
    consider(present, 3);
  }
  if (refine && 2 * best.size() <= most_parts) consider(best.split(training, splits_++ % 3), 10);
  parts_.clear();
  if (best.size() == 1) return;
  best.improve(white, trial.ess, 2);
  for (const auto& [part, weight] : best.components) parts_.push_back({frame.colour(part), weight});
}

}  // namespace hastings
