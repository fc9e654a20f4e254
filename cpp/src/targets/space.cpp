#include "hastings/targets/space.hpp"

namespace hastings {

Block Space::listed(const Block& block) const {
  if (!block.empty()) return block;
  Block all(dim);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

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
