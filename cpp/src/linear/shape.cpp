#include "hastings/linear/shape.hpp"

namespace hastings {

Shape Shape::diagonal(Vector scales) { return Shape({std::move(scales), {}}); }

Shape Shape::isotropic(Index dim, double scale) { return diagonal(Vector::Constant(dim, scale)); }

Shape Shape::triangular(const Matrix& lower) {
  return lower.isDiagonal(0.0) ? diagonal(lower.diagonal()) : Shape({lower.diagonal(), lower});
}

Shape Shape::of_covariance(const Matrix& covariance) { return triangular(cholesky(covariance)); }

double Shape::log_determinant() const { return pivots().array().log().sum(); }

Matrix Shape::dense() const {
  return is_diagonal() ? Matrix(pivots().asDiagonal()) : Matrix(lower());
}

Vector Shape::standard_deviations() const {
  return is_diagonal() ? pivots() : Vector(lower().rowwise().norm());
}

Vector Shape::conditional_deviations() const {
  return is_diagonal() ? pivots() : Vector(inverse().dense().colwise().norm().cwiseInverse());
}

Shape Shape::inverse() const {
  return is_diagonal() ? diagonal(pivots().cwiseInverse()) : triangular(invert_lower(dense()));
}

Shape Shape::stretched(const Vector& factors) const {
  if (is_diagonal()) return diagonal(pivots().cwiseProduct(factors.cwiseAbs()));
  return triangular(factors.asDiagonal() * dense() * factors.cwiseSign().asDiagonal());
}

Shape Shape::scaled(double factor) const { return stretched(Vector::Constant(dim(), factor)); }

Shape Shape::operator*(const Shape& inner) const {
  if (is_diagonal()) return inner.stretched(pivots());
  return triangular(product(dense(), inner.dense()));
}

Matrix Shape::operator*(const MatrixView& points) const {
  return is_diagonal() ? Matrix(pivots().asDiagonal() * points) : product(dense(), points);
}

Matrix Ellipsoid::whiten(const MatrixView& points) const {
  return shape.inverse() * Matrix(points.colwise() - centre);
}

Ellipsoid Ellipsoid::colour(const Ellipsoid& inner) const {
  return {centre + shape * inner.centre, shape * inner.shape};
}

}  // namespace hastings
