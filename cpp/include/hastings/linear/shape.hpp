#pragma once
#include <memory>
#include <utility>

#include "hastings/base/archive.hpp"
#include "hastings/linear/matrix.hpp"

namespace hastings {

/// Above this many coordinates only their scales are learned, not their correlations.
inline constexpr Index dense_limit = 256;

/// A square root L of a covariance, diagonal or lower triangular. Immutable, so copies are cheap.
class Shape {
 public:
  static Shape diagonal(Vector scales);
  static Shape isotropic(Index dim, double scale);
  static Shape triangular(const Matrix& lower);
  static Shape of_covariance(const Matrix& covariance);

  Index dim() const { return data_->diagonal.size(); }
  bool is_diagonal() const { return data_->lower.size() == 0; }
  const Vector& pivots() const { return data_->diagonal; }
  const RowMatrix& lower() const { return data_->lower; }  ///< Empty if diagonal.
  double log_determinant() const;
  Matrix dense() const;

  Vector standard_deviations() const;
  Vector conditional_deviations() const;  ///< Of each coordinate, given the rest.

  Shape inverse() const;

  /// The shape after coordinate i is multiplied by `factors[i]`, which may be negative.
  Shape stretched(const Vector& factors) const;

  Shape scaled(double factor) const;

  Shape operator*(const Shape& inner) const;

  Matrix operator*(const MatrixView& points) const;

  Shape() = default;  ///< To be read into.
  void persist(Archive& archive) { archive(data_); }

 private:
  struct Data {
    Vector diagonal;
    RowMatrix lower;

    void persist(Archive& archive) { archive(diagonal, lower); }
  };
  explicit Shape(Data data) : data_(std::make_shared<const Data>(std::move(data))) {}

  std::shared_ptr<const Data> data_;
};

/// A centre and a spread: the image of the unit ball under z -> centre + shape z.
struct Ellipsoid {
  Vector centre;
  Shape shape;

  Matrix whiten(const MatrixView& points) const;

  /// `inner`, which is given in this one's whitened coordinates.
  Ellipsoid colour(const Ellipsoid& inner) const;

  void persist(Archive& archive) { archive(centre, shape); }
};

}  // namespace hastings
