#include "hastings/transforms/bijector.hpp"

namespace hastings {

Matrix Warp::opened(Matrix points) const {
  for (Index j = 0; j < points.cols(); ++j) open(points.col(j).data());
  return points;
}

Matrix Warp::closed(Matrix points) const {
  for (Index j = 0; j < points.cols(); ++j) close(points.col(j).data());
  return points;
}

Vector Warp::slopes(const Vector& x) const {
  Vector slopes = Vector::Ones(x.size());
  for (const Bound& edge : edges) slopes[edge.index] = std::exp(log_slope(edge, x[edge.index]));
  return slopes;
}

Ellipsoid Warp::translate(const Ellipsoid& theirs, const Warp& other) const {
  const Vector x = other.closed(theirs.centre);
  return {opened(x), theirs.shape.stretched(other.slopes(x).cwiseQuotient(slopes(x)))};
}

Warp usable_warp(const Space& space, const Block& block, const Matrix& points) {
  Warp warp;
  for (Index k = 0; k < std::ssize(block); ++k) {
    Bound edge = space.bound(block[k]);
    const double lowest = points.row(k).minCoeff(), highest = points.row(k).maxCoeff();
    const double far = 1e6 * std::max({std::abs(lowest), std::abs(highest), 1.0});
    if (edge.low >= lowest || lowest - edge.low > far) edge.low = -infinity;
    if (edge.high <= highest || edge.high - highest > far) edge.high = infinity;
    if (edge.low > -infinity || edge.high < infinity)
      warp.edges.push_back({k, edge.low, edge.high});
  }
  return warp;
}

}  // namespace hastings
