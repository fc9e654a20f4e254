#pragma once

#include "hastings/linear/shape.hpp"

namespace hastings {

/// The log density at the centre of a standard multivariate t law, or of the Gaussian if the
/// degrees of freedom are infinite.
double student_log_peak(double dim, double degrees);

/// One term of a mixture of Gaussian or t laws.
struct Component {
  Ellipsoid ellipsoid;
  double weight = 1;  ///< Need not be normalised.

  void persist(Archive& archive) { archive(ellipsoid, weight); }
};

}  // namespace hastings
