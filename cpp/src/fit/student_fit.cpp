#include "hastings/fit/student_fit.hpp"

#include <array>

#include "hastings/targets/student.hpp"

namespace hastings {
namespace {

using Eigen::ArrayXd;

constexpr Index folds = 4;

/// The closest ascending sequence, by pooling adjacent violators.
ArrayXd ascending(ArrayXd values) {
  std::vector<Index> starts;
  for (Index end = 1; end <= values.size(); ++end) {
    Index start = end - 1;
    while (!starts.empty() && values[start - 1] > values.segment(start, end - start).mean()) {
      start = starts.back();
      starts.pop_back();
    }
    values.segment(start, end - start) = values.segment(start, end - start).mean();
    starts.push_back(start);
  }
  return values;
}

/// Variances that each fold has estimated, one column each, pulled towards their common level as
/// far as the folds' disagreement explains their spread. One far from the rest stays.
ArrayXd denoise(const ArrayXd& variances, const Eigen::ArrayXXd& by_fold) {
  const ArrayXd means = by_fold.rowwise().mean() + 1e-300;
  const double noise = (by_fold.colwise() / means - 1).square().mean() / (folds - 1);
  const ArrayXd logs = (variances + 1e-300).log(), offsets = logs - logs.mean();
  const double all = 1 - noise / ((means.log() - means.log().mean()).square().mean() + 1e-300);
  const ArrayXd kept = (1 - 4 * noise / (offsets.square() + 1e-300)).max(std::max(all, 0.0));
  return (logs.mean() + (1 - kept) * noise / 2 + kept * offsets).exp();
}

/// The centre and spread of weighted points that have been whitened by the previous estimate.
///
/// The columns are cut into folds, which are groups of chains. Principal axes come from all folds
/// but one, and the variances along them from that one (Lam, 2016). Structure that the chains
/// agree on is kept and noise is not, with no need to know an effective sample size.
Ellipsoid cross_validated_fit(const Matrix& points, const Vector& weights) {
  const Index dim = points.rows();
  const bool dense = dim <= dense_limit;
  const Vector mean = product(points, weights) / weights.sum();
  const Matrix centred =
      (points.colwise() - mean) * (weights / weights.sum()).cwiseSqrt().asDiagonal();
  std::array<Matrix, folds> scatters, axes;
  Matrix scatter = Matrix::Zero(dim, dense ? dim : 0), covariance = scatter;
  Eigen::ArrayXXd variances(dim, folds);
  double noise = 0;  // In the mean.
  for (Index f = 0; f < folds; ++f) {
    const Index first = f * points.cols() / folds, size = (f + 1) * points.cols() / folds - first;
    const auto share = weights.segment(first, size);
    const Vector own_mean = product(points.middleCols(first, size), share) / share.sum();
    noise += (own_mean - mean).squaredNorm() / (folds * (folds - 1));
    variances.col(f) = centred.middleCols(first, size).rowwise().squaredNorm();
    if (dense) scatter += scatters[f] = gram(centred.middleCols(first, size));
  }
  // James and Stein's shrinkage of the centre towards the previous one.
  const Vector centre = mean * (1 - noise / std::max(mean.squaredNorm(), noise + 1e-300));
  const double floor = 1e-12 * (1 + centred.squaredNorm());
  const double widening = 1 + noise / (centred.squaredNorm() + 1e-300);
  if (!dense) {
    return {centre, Shape::diagonal(
                        (widening * denoise(variances.rowwise().sum(), variances) + floor).sqrt())};
  }
  for (Index f = 0; f < folds; ++f) {
    axes[f] = Spectrum(scatter - scatters[f]).vectors;
    variances.col(f) =
        axes[f].cwiseProduct(product(scatters[f], axes[f])).colwise().sum().cwiseMax(0.0);
  }
  const Vector scales =
      (denoise(ascending(variances.rowwise().sum()), variances) * widening / folds).sqrt();
  for (const Matrix& frame : axes) covariance += gram(frame * scales.asDiagonal());
  covariance.diagonal().array() += floor;
  return {centre, Shape::of_covariance(covariance)};
}

double lightest_degrees(Index dim) { return 5 + 1.1 * double(dim); }

/// The degrees of freedom that suit points at these squared distances. It errs towards heavy
/// tails, since a proposal with light ones makes chains stick.
double fit_degrees(const Vector& all_distances, Index dimension) {
  const Index stride = divide_up(all_distances.size(), 400);
  const ArrayXd distances = all_distances(Eigen::seq(0, Eigen::last, stride));
  const double dim = double(dimension), lightest = lightest_degrees(dimension);
  double best = lightest, highest = -infinity, scale = 1;
  for (double degrees = lightest; degrees > 0.5; degrees /= 2) {
    for (int round = 0; round < 3; ++round) {
      const ArrayXd weights = 1 / (degrees * scale + distances);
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

StudentFit::StudentFit(Ellipsoid first)
    : ellipsoid(std::move(first)), degrees(0.7 * lightest_degrees(ellipsoid.centre.size())) {}

void StudentFit::update(const Matrix& points) {
  const Matrix white = ellipsoid.whiten(points);
  const Vector distances = white.colwise().squaredNorm();
  if (!(distances.sum() < 1e200)) return;
  degrees = fit_degrees(distances, points.rows());
  // Student's weights keep the fit finite when the target has no variance.
  ellipsoid = ellipsoid.colour(cross_validated_fit(white, (degrees + distances.array()).inverse()));
}

}  // namespace hastings
