#pragma once
#include <stdexcept>

#include "hastings/base/archive.hpp"
#include "hastings/base/space.hpp"

namespace hastings {

/// A log density that no chain can work with, and where it was found.
struct BadPoint : std::domain_error {
  std::vector<double> point;
  BadPoint(const std::string& message, std::vector<double> where)
      : std::domain_error(message), point(std::move(where)) {}
};

struct Evaluations {
  Index count = 0;
  Index undefined = 0;          ///< Those that gave NaN.
  std::vector<double> example;  ///< The first point that gave NaN.

  /// Counts a NaN; throws for +inf.
  void note_not_finite(double value, std::vector<double> point);

  void absorb(const Evaluations& other);

  void persist(Archive& archive) { archive(count, undefined, example); }
};

}  // namespace hastings
