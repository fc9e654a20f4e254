#include "hastings/targets/student.hpp"

#include <numbers>

namespace hastings {

double student_log_peak(double dim, double degrees) {
  if (degrees > 1e9) return -0.5 * dim * std::log(2 * std::numbers::pi);
  int sign;  // The plain lgamma writes to a global.
  return lgamma_r(0.5 * (degrees + dim), &sign) - lgamma_r(0.5 * degrees, &sign) -
         0.5 * dim * std::log(degrees * std::numbers::pi);
}

}  // namespace hastings
