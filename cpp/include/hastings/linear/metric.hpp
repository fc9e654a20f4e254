#pragma once
#include "hastings/linear/shape.hpp"

namespace hastings {

/// A square root S of a covariance: a shape, applied after a few orthonormal directions have been
/// stretched. Immutable, so copies are cheap.
class Metric {
 public:
  Metric(Shape shape) : Metric(shape, Matrix(shape.dim(), 0), Vector()) {}

  /// Each column of `directions` is multiplied by its entry of `stretches`.
  Metric(Shape shape, const Matrix& directions, const Vector& stretches);

  Index dim() const { return shape().dim(); }
  Index rank() const { return data_->excess.size(); }
  const Shape& shape() const { return data_->shape; }
  const RowMatrix& upper() const { return data_->upper; }      ///< The shape's transpose, if dense.
  const RowMatrix& columns() const { return data_->columns; }  ///< The directions.
  const RowMatrix& rows() const { return data_->rows; }        ///< Their transpose.
  const Vector& excess() const { return data_->excess; }       ///< Each stretch, less 1.

  /// The multiplications in one product with S or its transpose.
  double cost() const;

  Vector standard_deviations() const;

  /// S^-1 points, and S' gradients: both as they are in the coordinates that S whitens.
  Matrix whiten(const Matrix& points) const;
  Matrix whiten_gradients(const Matrix& gradients) const;

  Metric() = default;  ///< To be read into.
  void persist(Archive& archive) { archive(data_); }

 private:
  struct Data {
    Shape shape;
    RowMatrix upper, columns, rows;
    Vector excess;

    void persist(Archive& archive) { archive(shape, upper, columns, rows, excess); }
  };
  Matrix stretched(Matrix points, const Vector& excess) const;

  std::shared_ptr<const Data> data_;
};

}  // namespace hastings
