#include "hastings/linear/matrix.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <stdexcept>

namespace hastings {

Matrix product(const MatrixView& a, const MatrixView& b) { return a * b; }

Vector mean_of(const MatrixView& points) {
  Vector sum = Vector::Zero(points.rows());
  for (const auto& point : points.colwise()) sum += point;
  return sum / double(points.cols());
}

double quantile_of(Vector values, double level) {
  const auto place = values.begin() + std::lround(level * double(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

Matrix gram(const MatrixView& a) { return product(a, Matrix(a.transpose())); }

Matrix cholesky(const Matrix& covariance) {
  const Eigen::LLT<Matrix> factor(covariance);
  if (factor.info() != Eigen::Success) {
    throw std::invalid_argument("The covariance matrix is not positive definite.");
  }
  return factor.matrixL();
}

Vector solve_symmetric(const Matrix& matrix, const Vector& right) {
  return matrix.ldlt().solve(right);
}

Matrix invert_lower(const Matrix& lower) {
  return lower.triangularView<Eigen::Lower>().solve(Matrix::Identity(lower.rows(), lower.cols()));
}

Matrix triangulate(const Matrix& axes) {
  const Eigen::HouseholderQR<Matrix> qr(Matrix(axes.transpose()));
  Matrix lower = qr.matrixQR().transpose().triangularView<Eigen::Lower>();
  for (Index j = 0; j < lower.cols(); ++j) {
    if (lower(j, j) < 0) lower.col(j) *= -1;
  }
  return lower;
}

Matrix orthonormal_basis(const Matrix& columns) {
  const Index count = std::min(columns.rows(), columns.cols());
  return Eigen::HouseholderQR<Matrix>(columns).householderQ() *
         Matrix::Identity(columns.rows(), count);
}

Spectrum::Spectrum(const Matrix& symmetric) {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(symmetric);
  values = solver.eigenvalues();
  vectors = solver.eigenvectors();
}

}  // namespace hastings
