#include "hastings/targets/student.hpp"

#include "hastings/special/gamma.hpp"

namespace hastings {

double student_log_peak(double dim, double degrees) {
  const double gaussian = -dim * special::log_root_two_pi, half = degrees / 2;
  if (degrees == infinity) return gaussian;
  return gaussian + special::log_rising(half, dim / 2) - dim / 2 * std::log(half);
}

}  // namespace hastings
