#pragma once
#include <memory>
#include <vector>

#include "hastings/simd/lanes.hpp"

namespace hastings::targets {

/// A law on the line, with SciPy's parameters: (x - location) / scale has shapes `a` and `b`.
struct Law {
  enum Family {
    normal,
    student_t,
    logistic,
    laplace,
    gumbel,
    log_gamma,
    gamma,
    inverse_gamma,
    log_normal,
    beta
  };
  Family family = normal;
  double location = 0, scale = 1, a = 1, b = 1;

  /// Not normalised.
  Real log_density(Real x) const {
    const Real z = (x - location) * (1 / scale);
    switch (family) {
      case normal:
        return -0.5 * z * z;
      case student_t:
        return -0.5 * (a + 1) * log1p(z * z / a);
      case logistic:
        return z - 2.0 * softplus(z);
      case laplace:
        return -abs(z);
      case gumbel:
        return -z - exp(-z);
      case log_gamma:
        return a < huge_shape ? a * z - exp(z) : a * (z - std::log(a) - expm1(z - std::log(a)));
      case gamma:
        return inside(z > 0.0, gamma_kernel(z, a - 1));
      case inverse_gamma:
        return inside(z > 0.0, gamma_kernel(1.0 / z, a + 1));
      case log_normal:
        return inside(z > 0.0, -log(z) - 0.5 * square(log(z) / a));
      case beta:
        return inside((z > 0.0) & (z < 1.0), beta_kernel(z));
    }
    return not_a_number;
  }

  /// The derivative of the log density, inside the support.
  Real slope(Real x) const { return standard_slope((x - location) * (1 / scale)) * (1 / scale); }

 private:
  /// From here up the terms of a log density cancel, so they are measured from its peak.
  static constexpr double huge_shape = 1e6;

  static Real gamma_kernel(Real z, double power) {
    if (power < huge_shape) return log_power(z, power) - z;
    const Real ratio = z / power;
    return power * (log(ratio) - (ratio - 1.0));
  }

  Real beta_kernel(Real z) const {
    const double mean = std::min(a, b) < huge_shape ? 0 : a / (a + b);
    const Real rest = b == 1 ? Real(0.0) : (b - 1) * log1p((mean - z) / (1 - mean));
    return rest + (mean == 0 ? log_power(z, a - 1) : (a - 1) * log1p((z - mean) / mean));
  }

  Real standard_slope(Real z) const {
    switch (family) {
      case normal:
        return -z;
      case student_t:
        return -(a + 1) * z / (a + z * z);
      case logistic:
        return 2.0 / (1.0 + exp(z)) - 1.0;
      case laplace:
        return -sign(z);
      case gumbel:
        return exp(-z) - 1.0;
      case log_gamma:
        return a - exp(z);
      case gamma:
        return (a - 1) / z - 1.0;
      case inverse_gamma:
        return (1.0 / z - (a + 1)) / z;
      case log_normal:
        return -(1.0 + log(z) / (a * a)) / z;
      case beta:
        return (a - 1) / z - (b - 1) / (1.0 - z);
    }
    return not_a_number;
  }

  static Real inside(Mask support, Real value) { return select(support, value, Real(-infinity)); }
  static Real log_power(Real z, double power) { return power == 0 ? Real(0.0) : power * log(z); }
};

/// Independent coordinates, each with its own law.
class Product {
 public:
  explicit Product(std::vector<Law> laws)
      : laws_(std::make_shared<const std::vector<Law>>(std::move(laws))) {}

  Real log_density(ConstCoordinates x) const {
    Real sum(0.0);
    for (size_t i = 0; i < x.size(); ++i) sum += (*laws_)[i].log_density(x[i]);
    return sum;
  }

  Real log_density(ConstCoordinates x, Coordinates gradient) const {
    for (size_t i = 0; i < x.size(); ++i) gradient[i] = (*laws_)[i].slope(x[i]);
    return log_density(x);
  }

  double cost() const { return 30 * double(laws_->size()); }
  double gradient_cost() const { return 2; }

  Real change(ConstCoordinates x, Index i, Real value) const {
    return (*laws_)[i].log_density(value) - (*laws_)[i].log_density(x[i]);
  }

 private:
  std::shared_ptr<const std::vector<Law>> laws_;
};

}  // namespace hastings::targets
