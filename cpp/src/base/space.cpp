#include "hastings/base/space.hpp"

namespace hastings {

Block Space::listed(const Block& block) const {
  if (!block.empty()) return block;
  Block all(dim);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace hastings
