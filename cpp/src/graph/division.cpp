#include "hastings/graph/division.hpp"

#include <cmath>

namespace hastings::graph {

double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

double floored_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double whole = std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
  return whole == 0 ? std::copysign(0.0, a / b) : whole;
}

}  // namespace hastings::graph
