#include "hastings/proposals/warp.hpp"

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

}  // namespace hastings
