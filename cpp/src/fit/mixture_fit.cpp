#include "fit/mixture_fit.hpp"

namespace hastings {

MixtureFit::Assignment MixtureFit::assign(const Matrix& points) const {
  const double dim = double(points.rows());
  Eigen::ArrayXXd distances(points.cols(), size()), terms(points.cols(), size());
  for (Index k = 0; k < size(); ++k) {
    const auto& [ellipsoid, weight] = components[k];
    distances.col(k) = ellipsoid.whiten(points).colwise().squaredNorm();
    terms.col(k) = std::log(weight) - ellipsoid.shape.log_determinant() -
                   0.5 * (degrees_ + dim) * (degrees_ + distances.col(k)).log();
  }
  const Eigen::ArrayXd largest = terms.rowwise().maxCoeff();
  terms = (terms.colwise() - largest).exp();
  const Eigen::ArrayXd total = terms.rowwise().sum();
  return {distances, terms.colwise() / total, largest + total.log()};
}

void MixtureFit::maximise(const Matrix& points, const Assignment& assignment, double ess) {
  const Index dim = points.rows();
  std::vector<Component> next;
  std::vector<Matrix> scatters;
  Matrix pooled = Matrix::Zero(dim, dim);
  for (Index k = 0; k < assignment.shares.cols(); ++k) {
    const double weight = assignment.shares.col(k).mean();
    const Vector pull = assignment.shares.col(k) / (degrees_ + assignment.distances.col(k));
    if (!(weight > 0.002 && pull.sum() > 0)) continue;
    const Vector centre = product(points, pull) / pull.sum();
    scatters.push_back(
        gram((points.colwise() - centre) * (pull / pull.sum()).cwiseSqrt().asDiagonal()));
    pooled += weight * scatters.back();
    next.push_back({{centre, Shape::isotropic(dim, 1)}, weight});
  }
  if (next.empty() || !pooled.allFinite()) return;
  pooled.diagonal().array() += 1e-10 * (1 + pooled.trace());
  const Matrix precision = gram(Matrix(invert_lower(cholesky(pooled)).transpose()));
  for (size_t k = 0; k < next.size(); ++k) {
    const double own = ess * next[k].weight, borrowed = double(dim * (dim + 2)) / 3;
    const double extent = precision.cwiseProduct(scatters[k]).sum() / double(dim) + 1e-6;
    next[k].ellipsoid.shape =
        Shape::of_covariance((own * scatters[k] + borrowed * extent * pooled) / (own + borrowed));
  }
  components = std::move(next);
}

MixtureFit MixtureFit::split(const Matrix& points, Index way) const {
  const Assignment assignment = assign(points);
  MixtureFit halves({}, degrees_);
  for (Index k = 0; k < size(); ++k) {
    const auto& [ellipsoid, weight] = components[k];
    const Matrix white = ellipsoid.whiten(points);
    const Eigen::ArrayXd distances = assignment.distances.col(k).min(double(10 * white.rows()));
    const Vector emphasis = assignment.shares.col(k) * distances;
    Vector across = product(white, emphasis);
    if (way > 0) {
      const Spectrum kurtosis(gram(white * emphasis.cwiseSqrt().asDiagonal()));
      across = kurtosis.vectors.col(way == 1 ? white.rows() - 1 : 0);
    }
    const Vector offset = ellipsoid.shape * Vector(0.7 * across.normalized());
    halves.components.push_back({{ellipsoid.centre + offset, ellipsoid.shape}, weight / 2});
    halves.components.push_back({{ellipsoid.centre - offset, ellipsoid.shape}, weight / 2});
  }
  return halves;
}

}  // namespace hastings
