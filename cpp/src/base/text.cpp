#include "hastings/base/text.hpp"

#include <algorithm>

namespace hastings {

std::string show_point(std::span<const double> point) {
  constexpr size_t most = 30;
  std::ostringstream out;
  out.precision(10);
  out << '[';
  for (size_t i = 0; i < std::min(point.size(), most); ++i) out << (i ? ", " : "") << point[i];
  out << (point.size() > most ? ", ...]" : "]");
  return out.str();
}

}  // namespace hastings
