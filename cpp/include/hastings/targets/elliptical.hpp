#pragma once
#include <cmath>
#include <numbers>

#include "hastings/linear/column_products.hpp"
#include "hastings/linear/lane_products.hpp"
#include "hastings/random/random.hpp"
#include "hastings/targets/student.hpp"

namespace hastings::targets {

/// A t law is N(centre, s^2 shape shape') with a random s. This draws s; given the distance of a
/// point in `observed` dimensions, it draws s conditionally on that point.
inline Real student_spread(Real degrees, Random& random, Real distance_squared = 0.0,
                           Index observed = 0) {
  const Real chi_squared = 2.0 * random.gamma(0.5 * (degrees + double(observed)));
  return sqrt((degrees + distance_squared) / chi_squared);
}

/// The multivariate Student t law, or the Gaussian if the degrees of freedom are infinite.
/// Normalised. With a diagonal shape everything costs O(dim).
class Elliptical {
 public:
  explicit Elliptical(Ellipsoid ellipsoid, double degrees = infinity)
      : degrees_(degrees), scratch_(ellipsoid.centre.size(), Real(0.0)) {
    log_peak_ = student_log_peak(double(dim()), degrees) - ellipsoid.shape.log_determinant();
    Shape inverse = ellipsoid.shape.inverse();
    data_ = std::make_shared<const Data>(Data{std::move(ellipsoid), std::move(inverse)});
  }

  Index dim() const { return std::ssize(scratch_); }
  double degrees() const { return degrees_; }
  const Ellipsoid& ellipsoid() const { return data_->ellipsoid; }

  /// The squared Mahalanobis distance from the centre.
  Real distance_squared(ConstCoordinates x) {
    const double* centre = ellipsoid().centre.data();
    Real sum(0.0);
    if (data_->inverse.is_diagonal()) {
      const double* scales = data_->inverse.pivots().data();
      const auto term = [&](size_t i) { return square((x[i] - centre[i]) * scales[i]); };
      size_t i = x.size() % 2;
      Real other = i ? term(0) : Real(0.0);  // Two sums halve the wait for each addition.
      for (; i < x.size(); i += 2) sum += term(i), other += term(i + 1);
      sum += other;
    } else {
      for (size_t i = 0; i < x.size(); ++i) scratch_[i] = x[i] - centre[i];
      for_each_product(data_->inverse, scratch_, [&](Index, Real z) { sum += z * z; });
    }
    return sum;
  }

  Real log_density_at(Real distance_squared) const {
    if (degrees_ == infinity) return log_peak_ - 0.5 * distance_squared;
    return log_peak_ - 0.5 * (degrees_ + double(dim())) * log1p(distance_squared / degrees_);
  }

  Real log_density(ConstCoordinates x) { return log_density_at(distance_squared(x)); }

  Real log_density(ConstCoordinates x, Coordinates gradient) {
    const Shape& inverse = data_->inverse;
    const double* centre = ellipsoid().centre.data();
    Real sum(0.0);
    if (inverse.is_diagonal()) {
      for (size_t i = 0; i < x.size(); ++i) {
        const Real z = (centre[i] - x[i]) * inverse.pivots()[i];
        sum += z * z;
        gradient[i] = z * inverse.pivots()[i];
      }
    } else {
      for (size_t i = 0; i < x.size(); ++i) gradient[i] = centre[i] - x[i];
      for_each_product(inverse, gradient, [&](Index i, Real z) { sum += square(scratch_[i] = z); });
      std::ranges::fill(gradient, Real(0.0));
      add_transposed_product(inverse.lower(), scratch_, gradient, Filled::lower);
    }
    if (degrees_ < infinity) {
      const Real weight = (degrees_ + double(dim())) / (degrees_ + sum);
      for (Real& slope : gradient) slope *= weight;
    }
    return log_density_at(sum);
  }

  double cost() const { return double(dim() * (data_->inverse.is_diagonal() ? 3 : 3 + dim())); }
  double gradient_cost() const { return 1.6; }

  void draw(Coordinates y, Random& random) {
    const Real spread = degrees_ == infinity ? Real(1.0) : student_spread(degrees_, random);
    const double* centre = ellipsoid().centre.data();
    random.fill_normal(scratch_);
    for_each_product(ellipsoid().shape, scratch_,
                     [&](Index i, Real z) { y[i] = centre[i] + spread * z; });
  }

  Elliptical() = default;  ///< To be read into.
  void persist(Archive& archive) { archive(data_, degrees_, log_peak_, scratch_); }

 private:
  struct Data {
    Ellipsoid ellipsoid;
    Shape inverse;

    void persist(Archive& archive) { archive(ellipsoid, inverse); }
  };
  std::shared_ptr<const Data> data_;
  double degrees_;
  double log_peak_;
  std::vector<Real> scratch_;
};

}  // namespace hastings::targets
