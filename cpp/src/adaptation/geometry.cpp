#include "hastings/adaptation/geometry.hpp"

#include "adaptation/terrain.hpp"

namespace hastings {
namespace {

double spread_of(const Eigen::ArrayXd& values) {
  return std::sqrt((values - values.mean()).square().mean());
}

}  // namespace

Geometry::Geometry(const Space& space, const Block& block, const Peak& peak)
    : warp(peak.warp), law(peak.ellipsoid), block_(space.listed(block)), own_space_{dim()} {
  for (Index k = 0; k < dim(); ++k) {
    const auto [index, low, high] = space.bound(block_[k]);
    if (low > -infinity || high < infinity) own_space_.bounds.push_back({k, low, high});
  }
}

std::optional<Matrix> Geometry::cloud(const Epoch& epoch) const {
  const Index most = std::clamp(Index(8 * epoch.ess), 1000 + 20 * dim(), 4000 + 100 * dim());
  Matrix points = epoch.draws.cloud(block_, most);
  Index moves = 0;
  for (Index j = 1; j < points.cols(); ++j) moves += points.col(j) != points.col(j - 1);
  const Index needed = std::max<Index>(16, epoch.draws.chains() + 4 + std::min(dim(), dense_limit));
  if (moves < needed || !(points.cwiseAbs().maxCoeff() < 1e120)) return std::nullopt;
  return points;
}

void Geometry::discover_edges(const Matrix& cloud, const Epoch& epoch) {
  Terrain terrain(epoch.evaluate, {});
  std::vector<Bound> bounds;
  for (Index i = 0; i < dim(); ++i) {
    Bound bound = own_space_.bound(i);
    const double reach = 1.5 * spread_of(cloud.row(i));
    if (cloud.row(i).minCoeff() - reach > bound.low) bound.low = terrain.wall(cloud, i, -reach).value_or(bound.low);
    if (cloud.row(i).maxCoeff() + reach < bound.high) bound.high = terrain.wall(cloud, i, reach).value_or(bound.high);
    if (bound.low > -infinity || bound.high < infinity) bounds.push_back(bound);
  }
  own_space_.bounds = bounds;
}

void Geometry::refit(const Matrix& cloud, bool may_rewarp) {
  if (may_rewarp && !own_space_.bounds.empty()) choose_warp(cloud);
  law.update(warp.opened(cloud));
}

// Transforms only the coordinates that it makes more Gaussian. Far from its bounds a coordinate
// gains nothing, and a transformation would bend the ridges that it is part of.
void Geometry::choose_warp(const Matrix& points) {
  Warp chosen;
  bool fresh = false;
  for (const Bound& edge : usable_warp(own_space_, own_space_.listed({}), points).edges) {
    const Eigen::ArrayXd x = points.row(edge.index);
    const Eigen::ArrayXd u = x.unaryExpr([&](double at) { return Warp::open(edge, at); });
    const double gain = std::log(spread_of(x) / spread_of(u)) -
                        x.unaryExpr([&](double at) { return Warp::log_slope(edge, at); }).mean();
    const bool in_use = std::ranges::count(warp.edges, edge.index, &Bound::index);
    const bool close = std::min(x.mean() - edge.low, edge.high - x.mean()) < 2 * spread_of(x);
    if (!(gain > (close ? -0.1 : in_use ? 0.005 : 0.015))) continue;
    chosen.edges.push_back(edge);
    fresh |= close && !in_use;
  }
  if (chosen.edges == warp.edges) return;
  const Ellipsoid translated = chosen.translate(law.ellipsoid, warp);
  if (!translated.centre.allFinite()) return;
  law.ellipsoid = translated;
  warp = chosen;
  if (fresh) law.update(warp.opened(points));  // Near an edge, first order is a poor start.
}

}  // namespace hastings
