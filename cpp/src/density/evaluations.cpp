#include "hastings/density/evaluations.hpp"

namespace hastings {

void Evaluations::note_not_finite(double value, std::vector<double> point) {
  if (value == infinity) {
    throw BadPoint("The log density is +inf at " + show_point(point) +
                       ". It must be finite, or -inf outside the support. Look for a division "
                       "by zero or an overflow there, or give bounds that exclude the point.",
                   point);
  }
  if (undefined++ == 0) example = std::move(point);
}

void Evaluations::absorb(const Evaluations& other) {
  count += other.count;
  undefined += other.undefined;
  if (example.empty()) example = other.example;
}

}  // namespace hastings
