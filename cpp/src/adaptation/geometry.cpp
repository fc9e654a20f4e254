#include "hastings/adaptation/geometry.hpp"

#include "hastings/targets/student.hpp"

namespace hastings {
namespace {

/// The centre and spread of weighted points that have been whitened by the previous estimate.
///
/// The columns are cut into folds, which are groups of chains. Principal axes come from all folds
/// but one, and the variances along them from that one (Lam, 2016). Structure that the chains
/// agree on is kept and noise is not, with no need to know an effective sample size.
Ellipsoid cross_validated_fit(const Matrix& points, const Vector& weights) {
  constexpr Index folds = 4;
  const Index dim = points.rows();
  const bool dense = dim <= dense_limit;
  const Vector mean = product(points, weights) / weights.sum();
  const Matrix centred = (points.colwise() - mean) * weights.cwiseSqrt().asDiagonal();
  std::array<Matrix, folds> scatters;
  Matrix scatter = Matrix::Zero(dim, dense ? dim : 0), covariance = scatter;
  double disagreement = 0;
  for (Index f = 0; f < folds; ++f) {
    const Index first = f * points.cols() / folds, size = (f + 1) * points.cols() / folds - first;
    const auto share = weights.segment(first, size);
    disagreement +=
        (product(points.middleCols(first, size), share) / share.sum() - mean).squaredNorm();
    if (dense) scatter += scatters[f] = gram(centred.middleCols(first, size));
  }
  // James and Stein's shrinkage of the centre towards the previous one.
  const double noise = disagreement / (folds * (folds - 1));
  const Vector centre = mean * (1 - noise / std::max(mean.squaredNorm(), noise + 1e-300));
  const double floor = 1e-12 * centred.squaredNorm() / weights.sum() / double(dim) + 1e-12;
  const double widening = 1 + noise * weights.sum() / (centred.squaredNorm() + 1e-300);
  if (!dense) {
    const Vector variances = centred.rowwise().squaredNorm() * (widening / weights.sum());
    return {centre, Shape::diagonal((variances.array() + floor).sqrt())};
  }
  for (const Matrix& held_out : scatters) {
    const Matrix axes = Spectrum(scatter - held_out).vectors;
    const Vector variances = axes.cwiseProduct(product(held_out, axes)).colwise().sum();
    covariance += gram(axes * variances.cwiseMax(0.0).cwiseSqrt().asDiagonal());
  }
  covariance *= widening / weights.sum();
  covariance.diagonal().array() += floor;
  return {centre, Shape::of_covariance(covariance)};
}

/// The degrees of freedom of a t law that suits points at these squared distances. It errs
/// towards heavy tails, since a proposal with light ones makes chains stick.
double fit_degrees(const Vector& all_distances, Index dimension) {
  const Index stride = divide_up(all_distances.size(), 400);
  const Eigen::ArrayXd distances = all_distances(Eigen::seq(0, Eigen::last, stride));
  const double dim = double(dimension), lightest = std::max(10.0, 1.5 * dim);
  double best = lightest, highest = -infinity, scale = 1;
  for (double degrees = lightest; degrees > 0.5; degrees /= 2) {
    for (int round = 0; round < 3; ++round) {
      const Eigen::ArrayXd weights = 1 / (degrees * scale + distances);
      scale = (weights * distances).sum() / (dim * weights.sum());
    }
    const double likelihood =
        student_log_peak(dim, degrees) - 0.5 * dim * std::log(scale) -
        0.5 * (degrees + dim) * (1 + distances / (degrees * scale)).log().mean();
    if (!(likelihood > highest)) break;
    highest = likelihood;
    best = degrees;
  }
  return best == lightest ? best : 0.75 * best;
}

}  // namespace

Geometry::Geometry(const Space& space, const Block& block, const Peak& peak)
    : warp(peak.warp),
      ellipsoid(peak.ellipsoid),
      degrees(std::max(6.0, double(peak.ellipsoid.centre.size()))),
      block_(space.listed(block)) {
  for (Index k = 0; k < dim(); ++k) {
    const Bound bound = space.bound(block_[k]);
    if (std::isfinite(bound.low) || std::isfinite(bound.high)) {
      own_space_.bounds.push_back({k, bound.low, bound.high});
    }
  }
  own_space_.dim = dim();
}

std::optional<Matrix> Geometry::refit(const Epoch& epoch) {
  Matrix points = epoch.draws.cloud(
      block_, std::clamp<Index>(Index(8 * epoch.ess), 1000 + 20 * dim(), 4000 + 100 * dim()));
  const Index count = points.cols();
  const Index moves =
      count < 16 ? 0
                 : (points.leftCols(count - 1).array() != points.rightCols(count - 1).array())
                       .colwise()
                       .any()
                       .count();
  if (moves < epoch.draws.chains() + 4 + std::min(dim(), dense_limit)) return std::nullopt;
  if (epoch.warming_up && !own_space_.bounds.empty()) choose_warp(points);
  points = warp.opened(std::move(points));
  const Matrix white = ellipsoid.whiten(points);
  const Vector distances = white.colwise().squaredNorm();
  if (!std::isfinite(distances.sum())) return std::nullopt;
  // Student's weights keep the fit finite when the target has no variance.
  degrees = fit_degrees(distances, dim());
  ellipsoid = ellipsoid.colour(cross_validated_fit(white, (degrees + distances.array()).inverse()));
  return points;
}

void Geometry::choose_warp(const Matrix& points) {
  const auto log_spread = [](const Eigen::ArrayXd& values) {
    return 0.5 * std::log((values - values.mean()).square().mean());
  };
  Warp chosen;
  for (const Bound& edge : usable_warp(own_space_, own_space_.listed({}), points).edges) {
    const Eigen::ArrayXd x = points.row(edge.index);
    const double gain = log_spread(x) -
                        log_spread(x.unaryExpr([&](double at) { return Warp::open(edge, at); })) -
                        x.unaryExpr([&](double at) { return Warp::log_slope(edge, at); }).mean();
    const bool in_use = std::ranges::count(warp.edges, edge.index, &Bound::index);
    const double room = std::min(x.mean() - edge.low, edge.high - x.mean());
    const bool close = room < 2 * std::exp(log_spread(x));
    if (gain > (close ? -0.1 : in_use ? 0.005 : 0.015)) chosen.edges.push_back(edge);
  }
  const Ellipsoid translated = chosen.translate(ellipsoid, warp);
  if (!translated.centre.allFinite()) return;
  ellipsoid = translated;
  warp = chosen;
}

}  // namespace hastings
