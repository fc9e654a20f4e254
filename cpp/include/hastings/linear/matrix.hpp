// Dense algebra. Factorisations come from Eigen, each instantiated here and nowhere else.
#pragma once
#include <Eigen/Core>

#include "hastings/base/basics.hpp"

namespace hastings {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;  ///< A set of points holds one in each column.
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using MatrixView = Eigen::Ref<const Matrix>;

Matrix product(const MatrixView& a, const MatrixView& b);

/// The mean of the columns.
Vector mean_of(const MatrixView& points);

/// The places at which a condition holds.
template <class Conditions>
std::vector<Index> where(const Conditions& conditions) {
  std::vector<Index> places;
  for (Index j = 0; j < conditions.size(); ++j) {
    if (conditions(j)) places.push_back(j);
  }
  return places;
}

/// One of the values, none of which may be NaN.
double quantile_of(Vector values, double level);
inline double median_of(Vector values) { return quantile_of(std::move(values), 0.5); }

/// a a'
Matrix gram(const MatrixView& a);

Matrix cholesky(const Matrix& covariance);

/// By a factorisation that pivots, so the matrix may be nearly singular.
Vector solve_symmetric(const Matrix& matrix, const Vector& right);

Matrix invert_lower(const Matrix& lower);

/// The Cholesky factor of `axes axes'`, without squaring the condition number on the way.
Matrix triangulate(const Matrix& axes);

/// Orthonormal columns that span these. Where some are dependent, other directions fill in.
Matrix orthonormal_basis(const Matrix& columns);

struct Spectrum {
  Vector values;  ///< Ascending.
  Matrix vectors;

  explicit Spectrum(const Matrix& symmetric);
};

}  // namespace hastings
