#include "hastings/tuning/shape_updates.hpp"

namespace hastings {

Shape guarded_shape(const Shape& present, const Shape& wanted, const Shape& anchor, double gain) {
  const Shape whitening = anchor.inverse(), from = whitening * present, to = whitening * wanted;
  const auto clamped = [](const Vector& variances) -> Vector {
    return variances.cwiseMax(0.0).cwiseSqrt().cwiseMax(1 / guard_range).cwiseMin(guard_range);
  };
  if (from.is_diagonal() && to.is_diagonal()) {
    return anchor.stretched(
        clamped((1 - gain) * from.pivots().cwiseAbs2() + gain * to.pivots().cwiseAbs2()));
  }
  const Spectrum blend((1 - gain) * gram(from.dense()) + gain * gram(to.dense()));
  return anchor *
         Shape::triangular(triangulate(blend.vectors * clamped(blend.values).asDiagonal()));
}

Shape robust_update(const Shape& shape, const Vector& step, double weight) {
  Matrix lower = shape.dense();
  const double length = lower.triangularView<Eigen::Lower>().solve(step).norm();
  Vector v = step * (std::sqrt(std::abs(weight)) / length);
  if (!v.allFinite()) return shape;
  const double sign = weight < 0 ? -1 : 1;
  for (Index k = 0, rest = v.size() - 1; k < v.size(); ++k, --rest) {
    const double sine = v[k] / lower(k, k), cosine = std::sqrt(1 + sign * sine * sine);
    lower(k, k) *= cosine;
    lower.col(k).tail(rest) = (lower.col(k).tail(rest) + sign * sine * v.tail(rest)) / cosine;
    v.tail(rest) = cosine * v.tail(rest) - sine * lower.col(k).tail(rest);
  }
  return Shape::triangular(lower);
}

Shape mean_shape(const std::vector<Shape>& shapes) {
  const Shape whitening = shapes[0].inverse();
  Matrix covariance = Matrix::Zero(whitening.dim(), whitening.dim());
  for (const Shape& shape : shapes) covariance += gram((whitening * shape).dense());
  return shapes[0] * Shape::of_covariance(covariance / double(shapes.size()));
}

}  // namespace hastings
