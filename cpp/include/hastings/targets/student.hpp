#pragma once

#include "hastings/linear/shape.hpp"

namespace hastings {

/// The log density at the centre of a standard multivariate t law, or of the Gaussian if the
/// degrees of freedom are infinite.
double student_log_peak(double dim, double degrees);

/// One term of a mixture of Gaussian or t laws.
struct Component {
  Ellipsoid ellipsoid;
  double weight = 1;          ///< Need not be normalised.
  double degrees = infinity;  ///< Infinite for a Gaussian.

  void persist(Archive& archive) { archive(ellipsoid, weight, degrees); }
};

inline std::vector<Component> with_degrees(std::vector<Component> components, double degrees) {
  for (Component& component : components) component.degrees = degrees;
  return components;
}

}  // namespace hastings
