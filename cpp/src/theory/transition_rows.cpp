#include "hastings/theory/transition_rows.hpp"

#include <numeric>

namespace hastings::theory {

TransitionRows::TransitionRows(std::vector<Index> starts, std::vector<int> columns,
                               std::vector<double> masses)
    : starts_(std::move(starts)),
      columns_(std::move(columns)),
      masses_(std::move(masses)),
      cumulative_(masses_.size()) {
  for (size_t x = 0; x + 1 < starts_.size(); ++x) {
    std::partial_sum(masses_.data() + starts_[x], masses_.data() + starts_[x + 1],
                     cumulative_.data() + starts_[x]);
  }
}

Index TransitionRows::next(Index x, double u) const {
  const double* sums = cumulative_.data();
  return columns_[std::upper_bound(sums + starts_[x], sums + starts_[x + 1] - 1, u) - sums];
}

double TransitionRows::probability(Index from, Index to) const {
  const int *columns = columns_.data(), *end = columns + starts_[from + 1];
  const int* found = std::lower_bound(columns + starts_[from], end, to);
  return found != end && *found == to ? masses_[found - columns] : 0;
}

Index TransitionRows::partner(Index x, Index y, Index moved, double u) const {
  const double kept = probability(y, moved) / probability(x, moved);
  if (u < kept) return moved;
  const auto for_each_excess = [&](auto&& visit) {
    for (Index k = starts_[y], other = starts_[x]; k < starts_[y + 1]; ++k) {
      while (other + 1 < starts_[x + 1] && columns_[other] < columns_[k]) ++other;
      visit(columns_[k], masses_[k] - (columns_[other] == columns_[k] ? masses_[other] : 0));
    }
  };
  double total = 0;
  for_each_excess([&](Index, double excess) { total += std::max(excess, 0.0); });
  double left = total * (u - kept) / (1 - kept);  // What remains of u is uniform again.
  Index chosen = moved;
  for_each_excess([&](Index state, double excess) {
    if (excess <= 0 || left < 0) return;
    chosen = state;
    left -= excess;
  });
  return chosen;
}

}  // namespace hastings::theory
