#include "hastings/transforms/bijector.hpp"

namespace hastings {

Matrix Bijector::unconstrained(Matrix points) const {
  for (Index j = 0; j < points.cols(); ++j) unconstrain(points.col(j).data());
  return points;
}

Matrix Bijector::constrained(Matrix points) const {
  for (Index j = 0; j < points.cols(); ++j) constrain(points.col(j).data());
  return points;
}

Vector Bijector::slopes(const Vector& x) const {
  Vector slopes = Vector::Ones(x.size());
  for (const Bound& bound : bounds)
    slopes[bound.index] = std::exp(log_slope(bound, x[bound.index]));
  return slopes;
}

Ellipsoid Bijector::translate(const Ellipsoid& theirs, const Bijector& other) const {
  const Vector x = other.constrained(theirs.centre);
  return {unconstrained(x), theirs.shape.stretched(other.slopes(x).cwiseQuotient(slopes(x)))};
}

Bijector usable_bijector(const Space& space, const Block& block, const Matrix& points) {
  Bijector bijector;
  for (Index k = 0; k < std::ssize(block); ++k) {
    Bound bound = space.bound(block[k]);
    const double lowest = points.row(k).minCoeff(), highest = points.row(k).maxCoeff();
    const double far = 1e6 * std::max({std::abs(lowest), std::abs(highest), 1.0});
    if (bound.low >= lowest || lowest - bound.low > far) bound.low = -infinity;
    if (bound.high <= highest || bound.high - highest > far) bound.high = infinity;
    if (bound.low > -infinity || bound.high < infinity)
      bijector.bounds.push_back({k, bound.low, bound.high});
  }
  return bijector;
}

}  // namespace hastings
