#include "hastings/stopping/stopping_rule.hpp"

#include "hastings/base/parallel.hpp"

namespace hastings {

std::vector<Finding> StoppingRule::review(const Draws& draws, const Block& columns,
                                          const Space& space, Criteria criteria, Effort effort) {
  const Index stride = divide_up(std::max<Index>(draws.size(), 1),
                                 std::max<Index>(effort.most_draws / draws.chains(), 200));
  const Index length = draws.size() / stride;
  if (std::exchange(width_, draws.width()) != draws.width()) suspects_.clear();
  std::vector<Index> order = suspects_;
  for (const Index column : spread_over(draws.width() + 1, effort.most_columns)) {
    if (std::ranges::count(suspects_, column) == 0) order.push_back(column);
  }
  std::vector<std::pair<Finding, Index>> found;
  for (Index first = 0, end; first < std::ssize(order); first = end) {
    const Index stage = first == 0 && suspects_.empty() ? 64 : 2 + 8 * first;
    end = effort.stop_at_a_failure ? std::min(stage, std::ssize(order)) : std::ssize(order);
    found.resize(end);
    const bool heavy = (end - first) * length * draws.chains() > 8000;
    parallel_for(end - first, heavy ? effort.threads : 1, [&](Index k) {
      const Index column = order[first + k];
      Trace trace = draws.trace(column);
      trace.draws = length;
      trace.draw_stride *= stride;
      const Index coordinate = column < draws.width() ? columns[column] : -1;
      found[first + k] = {examine(trace, space, coordinate, criteria, draws.width() + 1), column};
    });
    std::ranges::stable_sort(found, std::greater{},
                             [](const auto& f) { return f.first.shortfall; });
    if (found[0].first.shortfall > 1) break;
  }
  std::vector<Finding> findings;
  suspects_.clear();
  for (const auto& [finding, column] : found) {
    findings.push_back(finding);
    if (suspects_.size() < 2) suspects_.push_back(column);
  }
  return findings;
}

std::vector<Index> StoppingRule::spread_over(Index count, Index most) {
  const Index stride = count <= most ? 1 : divide_up(2 * count, most);
  std::vector<Index> chosen;
  for (Index i = 0; i < count; ++i) {
    if (i % stride == 0 || std::min(i, count - 1 - i) < most / 4) chosen.push_back(i);
  }
  return chosen;
}

}  // namespace hastings
