#include "hastings/fit/metric_fit.hpp"

#include <numbers>

#include "hastings/random/xoshiro.hpp"

namespace hastings {
namespace {

/// Where the gradient hardly varies, as between two walls, a scale stops at this many times the
/// spread of the draws.
constexpr double widest = 5;
constexpr Index most_directions = 16;  // Each of the widest and of the narrowest.

/// Principal axes of the covariance that takes the gradients' to the points': with C = A A' for
/// the points and G for the gradients, it is A (A' G A)^(-1/2) A'.
Matrix balanced_axes(const Matrix& points, const Matrix& gradients) {
  Matrix covariance = gram(points) / double(points.cols());
  covariance.diagonal().array() += 1e-13 * covariance.trace() + 1e-300;
  const Matrix root = cholesky(covariance);
  const Spectrum spectrum(gram(product(Matrix(root.transpose()), gradients)) /
                          double(points.cols()));
  const Vector factors = spectrum.values.array().max(std::pow(widest, -4)).pow(-0.25);
  return product(root, spectrum.vectors * factors.asDiagonal());
}

/// Roughly the first `count` principal directions, by subspace iteration.
Matrix leading_directions(const Matrix& columns, Index count) {
  ScalarRandom random(1);
  const Matrix rows = columns.transpose();
  Matrix weights = Matrix::NullaryExpr(rows.rows(), count, [&] { return random.uniform() - 0.5; });
  for (int round = 0; round < 2; ++round) {
    weights = product(rows, orthonormal_basis(product(columns, weights)));
  }
  return product(columns, weights);
}

}  // namespace

Spreads::Spreads(const Matrix& rows)
    : centre(Eigen::ArrayXd::Zero(rows.rows())),
      scale(Eigen::ArrayXd::Constant(rows.rows(), infinity)) {
  for (int pass = 0; pass < 3; ++pass) {
    const Eigen::ArrayXd low = centre - 3 * scale, high = centre + 3 * scale;
    centre = scale = Eigen::ArrayXd::Zero(rows.rows());
    for (const auto& column : rows.colwise()) centre += column.array().max(low).min(high);
    centre /= double(rows.cols());
    for (const auto& column : rows.colwise())
      scale += (column.array().max(low).min(high) - centre).abs();
    scale *= std::sqrt(std::numbers::pi / 2) / double(rows.cols());
  }
}

MetricFit::MetricFit(const Matrix& points, const Matrix& gradients)
    : spreads_(points), training_(points.cols() * 3 / 4) {
  const Eigen::ArrayXd spread = spreads_.scale.max(1e-15 * spreads_.centre.abs() + 1e-140);
  scales_ = (spread / Spreads(gradients).scale).sqrt().min(widest * spread).max(1e-4 * spread);
  sample_ = {points.colwise() - mean_of(points), gradients.colwise() - mean_of(gradients)};
  const Sample white = standardised(0, points.cols());
  const Vector sizes =
      white.points.colwise().squaredNorm() + white.gradients.colwise().squaredNorm();
  Vector ordered = sizes;
  std::nth_element(ordered.begin(), ordered.begin() + ordered.size() / 2, ordered.end());
  // A point and its gradient shrink alike, which keeps any linear relation between them.
  const Vector weights = (3 * ordered[ordered.size() / 2] / (sizes.array() + 1e-300)).min(1.0);
  const Vector roots = weights.cwiseSqrt();
  for (Matrix* columns : {&sample_.points, &sample_.gradients}) {
    columns->colwise() -= Vector(product(*columns, weights) / (weights.sum() + 1e-300));
    *columns = *columns * roots.asDiagonal();
  }
}

MetricFit::Sample MetricFit::standardised(Index first, Index count) const {
  return {scales_.cwiseInverse().asDiagonal() * sample_.points.middleCols(first, count),
          scales_.asDiagonal() * sample_.gradients.middleCols(first, count)};
}

double MetricFit::mismatch(const Metric& metric) const {
  const Index count = sample_.points.cols() - training_;
  const Matrix points = sample_.points.rightCols(count);
  const Matrix gradients = sample_.gradients.rightCols(count);
  const double ratio = metric.whiten(points).norm() * metric.whiten_gradients(gradients).norm() /
                       std::abs(points.cwiseProduct(gradients).sum());
  return ratio < 1e100 ? ratio : 1e100;
}

// Directions come from one half of the draws and their stretches from the other, so that noise
// does not pass for structure.
Metric MetricFit::low_rank() const {
  const Index half = sample_.points.cols() / 2, dim = scales_.size();
  const Index count = std::min({most_directions, divide_up(dim, 2), half / 8});
  if (count == 0) return Shape::diagonal(scales_);
  const Sample seen = standardised(0, half), fresh = standardised(half, half);
  Matrix both(dim, 2 * count);
  both << leading_directions(seen.points, count), leading_directions(seen.gradients, count);
  const Matrix basis = orthonormal_basis(both), across = basis.transpose();
  if (!basis.allFinite()) return Shape::diagonal(scales_);
  const Spectrum spectrum(
      gram(balanced_axes(product(across, fresh.points), product(across, fresh.gradients))));
  std::vector<Index> kept;
  for (Index k = 0; k < basis.cols(); ++k) {
    if (std::abs(std::log(spectrum.values[k])) > 0.7) kept.push_back(k);
  }
  return {Shape::diagonal(scales_), product(basis, spectrum.vectors(Eigen::all, kept)),
          spectrum.values(kept).cwiseSqrt()};
}

std::optional<Metric> MetricFit::dense(Index count) const {
  if (count < scales_.size() * 5 / 4 + 8) return std::nullopt;
  const Sample white = standardised(0, count);
  const Matrix lower =
      scales_.asDiagonal() * triangulate(balanced_axes(white.points, white.gradients));
  if (!lower.allFinite() || !(lower.diagonal().minCoeff() > 0)) return std::nullopt;
  return Shape::triangular(lower);
}

Metric MetricFit::choose(MetricKind kind, const std::optional<Metric>& present,
                         double leapfrog_cost) const {
  const Metric diagonal = Shape::diagonal(scales_);
  const Index dim = scales_.size();
  if (kind == MetricKind::diagonal || dim == 1) return diagonal;
  if (kind == MetricKind::low_rank) return low_rank();
  if (kind == MetricKind::dense) {
    return dense(sample_.points.cols()).value_or(present.value_or(diagonal));
  }
  // The steps that a draw needs grow fast with the mismatch, which averages over all directions.
  const auto expense = [&](const Metric& metric) {
    return 4 * std::log(mismatch(metric)) + std::log(leapfrog_cost + 2 * metric.cost());
  };
  Metric best = diagonal;
  double least = expense(diagonal);
  const auto consider = [&](const Metric& metric, double handicap) {
    const double value = expense(metric) + handicap;
    if (value < least) least = value, best = metric;
    return value == least;
  };
  if (present && mismatch(*present) < 1.002) {
    consider(*present, 0);
    return best;
  }
  // A few bad directions among many hardly show in the mismatch, yet they set the cost.
  if (const Metric metric = dim > 32 ? low_rank() : diagonal; metric.rank() > 0) {
    const Eigen::ArrayXd stretches = metric.excess().array() + 1;
    const double gain = std::max(1.0, stretches.maxCoeff()) / std::min(1.0, stretches.minCoeff());
    consider(metric, -0.5 * std::log(gain));
  }
  if (const auto trial = dim <= dense_limit ? dense(training_) : std::nullopt) {
    if (consider(*trial, 0)) best = dense(sample_.points.cols()).value_or(*trial);
  } else if (present && !present->shape().is_diagonal()) {
    consider(*present, 0);
  }
  return best;
}

}  // namespace hastings
