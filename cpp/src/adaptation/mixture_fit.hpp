#pragma once
#include "hastings/targets/student.hpp"

namespace hastings {

/// A mixture of t laws, fitted by expectation-maximisation to points that are roughly whitened.
class MixtureFit {
 public:
  MixtureFit(std::vector<Component> components, double degrees)
      : components(std::move(components)), degrees_(degrees) {}

  Index size() const { return std::ssize(components); }

  /// The mean log density of the points.
  double score(const Matrix& points) const { return assign(points).log_density.mean(); }

  /// `ess` is the effective number of points. A component with few borrows the others' shape.
  void improve(const Matrix& points, double ess, int iterations) {
    const Index dim = points.rows();
    for (int iteration = 0; iteration < iterations; ++iteration) {
      const Assignment assignment = assign(points);
      std::vector<Component> next;
      std::vector<Matrix> scatters;
      Matrix pooled = 1e-10 * Matrix::Identity(dim, dim);
      for (Index k = 0; k < size(); ++k) {
        const double weight = assignment.shares.col(k).mean();
        if (!(weight > 0.002)) continue;
        const Vector pull = assignment.shares.col(k) / (degrees_ + assignment.distances.col(k));
        const Vector centre = product(points, pull) / pull.sum();
        scatters.push_back(
            gram((points.colwise() - centre) * (pull / pull.sum()).cwiseSqrt().asDiagonal()));
        pooled += weight * scatters.back();
        next.push_back({{centre, components[k].ellipsoid.shape}, weight});
      }
      if (next.empty()) return;
      const Matrix precision = gram(Matrix(invert_lower(cholesky(pooled)).transpose()));
      for (size_t k = 0; k < next.size(); ++k) {
        const double own = ess * next[k].weight, borrowed = double(dim * (dim + 2)) / 3;
        const double extent = precision.cwiseProduct(scatters[k]).sum() / double(dim) + 1e-6;
        next[k].ellipsoid.shape = Shape::of_covariance(
            (own * scatters[k] + borrowed * extent * pooled) / (own + borrowed));
      }
      components = std::move(next);
    }
  }

  /// Each component cut in two across its most lopsided direction (`way` 0), or across its most
  /// long-tailed or two-humped one (1 and 2).
  MixtureFit split(const Matrix& points, Index way) const {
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

  std::vector<Component> components;

 private:
  struct Assignment {
    Eigen::ArrayXXd distances, shares;  ///< A row for each point, a column for each component.
    Eigen::ArrayXd log_density;
  };

  Assignment assign(const Matrix& points) const {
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

  double degrees_;
};

}  // namespace hastings
