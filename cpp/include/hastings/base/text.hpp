#pragma once
#include <span>
#include <sstream>
#include <string>

namespace hastings {

/// The pieces of a message, joined.
template <class... Pieces>
std::string text(const Pieces&... pieces) {
  std::ostringstream out;
  (out << ... << pieces);
  return out.str();
}

std::string show_point(std::span<const double> point);

}  // namespace hastings
