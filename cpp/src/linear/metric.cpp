#include "hastings/linear/metric.hpp"

namespace hastings {

Metric::Metric(Shape shape, const Matrix& directions, const Vector& stretches)
    : data_(std::make_shared<const Data>(Data{shape, shape.lower().transpose(), directions,
                                              directions.transpose(), stretches.array() - 1})) {}

double Metric::cost() const {
  return double(dim()) * double((shape().is_diagonal() ? 1 : dim() / 2 + 4) + 2 * rank());
}

Vector Metric::standard_deviations() const {
  if (rank() == 0) return shape().standard_deviations();
  const Vector gained = excess().array() * (excess().array() + 2);
  const Vector variances = product(columns().cwiseAbs2(), gained).array() + 1;
  return shape().standard_deviations().cwiseProduct(variances.cwiseMax(1e-16).cwiseSqrt());
}

Matrix Metric::whiten(const Matrix& points) const {
  return stretched(shape().inverse() * points, (excess().array() + 1).inverse() - 1);
}

Matrix Metric::whiten_gradients(const Matrix& gradients) const {
  return stretched(shape().is_diagonal() ? shape() * gradients : product(upper(), gradients),
                   excess());
}

Matrix Metric::stretched(Matrix points, const Vector& excess) const {
  if (rank() > 0) points += product(columns(), excess.asDiagonal() * product(rows(), points));
  return points;
}

}  // namespace hastings
