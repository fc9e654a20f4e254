#include "hastings/tuning/geometry.hpp"

#include "optimise/objective.hpp"

namespace hastings {
namespace {

double spread_of(const Eigen::ArrayXd& values) {
  return std::sqrt((values - values.mean()).square().mean());
}

/// Which candidates to transform: the set with the best Gaussian likelihood, found by flipping one
/// at a time. With many coordinates, each is judged alone.
std::vector<bool> best_subset(Matrix rows, const Bijector& all, const Vector& gains,
                              std::vector<bool> used) {
  const Index count = gains.size(), dim = rows.rows() - count;
  std::vector<bool> alone(count);
  for (Index k = 0; k < count; ++k) alone[k] = gains[k] > 0;
  if (dim > 40 || count == 0) return alone;
  rows.colwise() -= rows.rowwise().mean().eval();
  for (auto row : rows.rowwise()) row.normalize();
  const Matrix correlations = gram(rows) + 1e-13 * Matrix::Identity(rows.rows(), rows.rows());
  const auto likelihood = [&](const std::vector<bool>& subset) {
    Block chosen = Space{dim}.listed({});
    double sum = 0;
    for (Index k = 0; k < count; ++k) {
      if (subset[k]) chosen[all.bounds[k].index] = dim + k, sum += gains[k];
    }
    return sum - cholesky(correlations(chosen, chosen)).diagonal().array().log().sum();
  };
  double highest = likelihood(used);
  const auto consider = [&](const std::vector<bool>& subset) {
    if (const double value = likelihood(subset); value > highest) highest = value, used = subset;
  };
  for (const auto& subset : {alone, std::vector(count, false), std::vector(count, true)})
    consider(subset);
  for (Index k = 0; k < count; ++k) {
    std::vector<bool> flipped = used;
    flipped[k].flip();
    consider(flipped);
  }
  return used;
}

}  // namespace

Geometry::Geometry(const Space& space, const Block& block, const Peak& peak)
    : bijector(peak.bijector), law(peak.ellipsoid), block_(space.listed(block)), own_space_{dim()} {
  for (Index k = 0; k < dim(); ++k) {
    const auto [index, low, high] = space.bound(block_[k]);
    if (space.is_integer(index)) continue;
    if (low > -infinity || high < infinity) own_space_.bounds.push_back({k, low, high});
  }
}

Index Geometry::cloud_size(const Epoch& epoch) const {
  return std::clamp(Index(8 * epoch.ess), 1000 + 20 * dim(), 12000 + 100 * dim());
}

std::optional<Matrix> Geometry::cloud(const Epoch& epoch) const {
  Matrix points = epoch.draws.cloud(block_, cloud_size(epoch));
  Index moves = 0;
  for (Index j = 1; j < points.cols(); ++j) moves += points.col(j) != points.col(j - 1);
  const Index needed = std::max<Index>(16, epoch.draws.chains() + 4 + std::min(dim(), dense_limit));
  if (moves < needed || !(points.cwiseAbs().maxCoeff() < 1e120)) return std::nullopt;
  return points;
}

bool Geometry::discover_edges(const Matrix& cloud, const Epoch& epoch) {
  Objective objective(epoch.evaluate, {});
  std::vector<Bound> bounds;
  for (Index i = 0; i < dim(); ++i) {
    Bound bound = own_space_.bound(i);
    const double reach = 2.1 * spread_of(cloud.row(i));
    if (cloud.row(i).minCoeff() - reach > bound.low)
      bound.low = objective.wall(cloud, i, -reach).value_or(bound.low);
    if (cloud.row(i).maxCoeff() + reach < bound.high)
      bound.high = objective.wall(cloud, i, reach).value_or(bound.high);
    if (bound.low > -infinity || bound.high < infinity) bounds.push_back(bound);
  }
  return std::exchange(own_space_.bounds, bounds) != bounds;
}

Bijector Geometry::logarithms(const Ellipsoid& untransformed) const {
  constexpr double widths_to_a_scales_edge = 10;
  const Vector widths = untransformed.shape.standard_deviations();
  Bijector logarithms;
  for (const auto& [i, low, high] : own_space_.bounds) {
    const double below = untransformed.centre[i] - low, above = high - untransformed.centre[i];
    // In the middle of an interval, it is more likely to be what a scale stretches.
    if (std::min(below, above) > widths_to_a_scales_edge * widths[i] ||
        std::min(below, above) > std::max(below, above) / 2)
      continue;
    logarithms.bounds.push_back(below < above ? Bound{i, low, infinity}
                                              : Bound{i, -infinity, high});
  }
  return logarithms;
}

void Geometry::refit(const Matrix& cloud, Retransform retransform) {
  if (retransform != Retransform::never) choose_bijector(cloud, retransform == Retransform::freely);
  law.update(bijector.unconstrained(cloud));
}

// Transforms only the coordinates that make the draws more Gaussian. Far from its bounds a
// coordinate gains nothing by itself, and a transformation may bend or straighten a ridge.
void Geometry::choose_bijector(const Matrix& points, bool guess_signs) {
  Space space{dim()};
  for (Index i = 0; i < dim(); ++i) {
    Bound bound = own_space_.bound(i);
    const bool positive = guess_signs && points.row(i).minCoeff() > 2 * spread_of(points.row(i));
    if (positive && bound == Bound{i}) bound.low = 0;
    if (bound != Bound{i}) space.bounds.push_back(bound);
  }
  const Bijector all = usable_bijector(space, space.listed({}), points);
  const Index count = std::ssize(all.bounds);
  if (count == 0 && bijector.empty()) return;

  // The rows are the coordinates, then the transformed candidates.
  Matrix rows(dim() + count, points.cols());
  rows.topRows(dim()) = points;
  Vector gains(count);  // Each by itself, in nats.
  std::vector<bool> in_use(count);
  bool fresh = false;
  for (Index k = 0; k < count; ++k) {
    const Bound& edge = all.bounds[k];
    const Eigen::ArrayXd x = points.row(edge.index);
    rows.row(dim() + k) = x.unaryExpr([&](double at) { return Bijector::unconstrain(edge, at); });
    in_use[k] = std::ranges::count(bijector.bounds, edge.index, &Bound::index);
    const bool close = std::min(x.mean() - edge.low, edge.high - x.mean()) < 2 * spread_of(x);
    gains[k] = std::log(spread_of(x) / spread_of(rows.row(dim() + k))) -
               x.unaryExpr([&](double at) { return Bijector::log_slope(edge, at); }).mean() +
               (close       ? 0.1
                : in_use[k] ? 0.002
                            : -0.008);
    if (!std::isfinite(gains[k])) gains[k] = -1e9;
    fresh |= close && !in_use[k];
  }
  const std::vector<bool> used = best_subset(std::move(rows), all, gains, in_use);
  Bijector chosen;
  for (Index k = 0; k < count; ++k) {
    if (used[k]) chosen.bounds.push_back(all.bounds[k]);
  }
  if (chosen.bounds == bijector.bounds) return;
  const Ellipsoid translated = chosen.translate(law.ellipsoid, bijector);
  if (!translated.centre.allFinite()) return;
  law.ellipsoid = translated;
  bijector = chosen;
  if (fresh)
    law.update(bijector.unconstrained(points));  // Near an edge, first order is a poor start.
}

}  // namespace hastings
