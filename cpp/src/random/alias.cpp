#include "hastings/random/alias.hpp"

#include <numeric>

namespace hastings {

AliasTable::AliasTable(std::span<const double> weights) {
  const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / double(weights.size());
  const Index heaviest = std::ranges::max_element(weights) - weights.begin();
  std::vector<Index> light, heavy;
  for (const double weight : weights) {
    (weight < mean ? light : heavy).push_back(std::ssize(cells_));
    cells_.push_back(
        {weight / mean, heaviest});  // What rounding leaves over goes where it is safe.
  }
  while (!light.empty() && !heavy.empty()) {
    Cell& filled = cells_[light.back()];
    light.pop_back();
    filled.alias = heavy.back();
    if ((cells_[filled.alias].threshold -= 1 - filled.threshold) < 1) {
      light.push_back(filled.alias);
      heavy.pop_back();
    }
  }
}

}  // namespace hastings
