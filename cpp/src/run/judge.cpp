#include "hastings/run/judge.hpp"

#include "hastings/diagnostics/quantiles.hpp"
#include "hastings/run/parallel.hpp"

namespace hastings {
namespace {

/// By binned ranks, unless the verdict is close enough for exact ones to change it.
Mixing diagnose_against(const Trace& trace, Criteria criteria) {
  const Mixing rough = diagnose(trace, Ranks::binned);
  const double error = 1 / std::sqrt(double(trace.chains * trace.draws));
  const bool close = std::abs(criteria.bulk / rough.ess_bulk - 1) < error / 2 ||
                     std::abs(criteria.tail / rough.ess_tail - 1) < 10 * error;
  return close ? diagnose(trace) : rough;
}

}  // namespace

double rhat_limit(Index chains, double ess, Index quantities) {
  const double mean_square = mean_square_limit(double(chains - 1), 0.005 / double(quantities));
  return std::max(1.01, std::sqrt(1 + mean_square * double(chains) / ess));
}

Finding examine(const Trace& trace, const Space& space, Index coordinate, Criteria criteria,
                Index quantities) {
  Finding finding{coordinate, Finding::fine, 0,
                  diagnose_against(trace, coordinate < 0 ? Criteria{} : criteria)};
  const Mixing& mixing = finding.mixing;
  const auto found = [&](Finding::Kind kind, double shortfall) {
    finding.kind = kind;
    finding.shortfall = shortfall;
    return finding;
  };
  if (trace.draws < fewest_draws) return found(Finding::scarce, infinity);
  if (coordinate >= 0) {
    const bool real = !space.is_integer(coordinate);
    if (!(std::max(-mixing.lowest, mixing.highest) < (real ? 1e100 : 0x1p52)))
      return found(Finding::runaway, infinity);
    if (real && mixing.frozen_chains > 0) return found(Finding::stuck, 4);
    if (mixing.constant()) return finding;
    finding.shortfall = std::max(criteria.bulk / mixing.ess_bulk, criteria.tail / mixing.ess_tail);
  } else if (mixing.highest - mixing.lowest <= 1e-9) {
    return finding;  // Flat, but for rounding.
  }
  const double ess =
      std::max(std::min({mixing.ess_bulk, mixing.ess_tail, mixing.ess_spread}), criteria.tail);
  const double excess =
      (square(mixing.rhat) - 1) / (square(rhat_limit(2 * trace.chains, ess, quantities)) - 1);
  // Among many chains, one in a mode of its own hardly shows in R-hat.
  const bool apart = mixing.largest_offset > 1.5;
  if (apart || (excess > 1 && (finding.shortfall <= 1 || mixing.rhat > 1.1))) {
    return found(Finding::disagreeing, std::max({finding.shortfall, std::sqrt(excess), 1.2}));
  }
  if (finding.shortfall > 1) return found(Finding::scarce, finding.shortfall);
  if (coordinate >= 0 && !space.is_integer(coordinate)) {
    const auto touches = [](double value, double edge) {
      return value != edge && std::abs(value - edge) <= 1e-15 * std::abs(value) + 1e-250;
    };
    const Bound bound = space.bound(coordinate);
    if (touches(mixing.lowest, bound.low) || touches(mixing.highest, bound.high))
      finding.kind = Finding::crowded;
  }
  return finding;
}

Finding examine(const ChainMoments& moments, const Space& space, Index coordinate, double ess) {
  const auto& [count, means, variances] = moments;
  Finding finding{coordinate};
  if (count < 8 || means.size() < 2) return finding;
  const double between = (means - means.mean()).square().sum() / double(means.size() - 1);
  Mixing& mixing = finding.mixing;
  mixing.rhat = between == 0 ? 1 : std::sqrt(1 - 1 / count + between / variances.mean());
  mixing.frozen_chains = space.is_integer(coordinate) ? 0 : (variances == 0).count();
  const double limit =
      rhat_limit(means.size(), std::min(ess, count * double(means.size())) / 2, space.dim);
  if (mixing.frozen_chains == 0 && mixing.rhat <= limit) return finding;
  return {coordinate, mixing.frozen_chains > 0 ? Finding::stuck : Finding::disagreeing, 2, mixing};
}

std::vector<Finding> Judge::review(const Draws& draws, const Block& columns, const Space& space,
                                   Criteria criteria, Effort effort) {
  const Index stride = divide_up(std::max<Index>(draws.size(), 1),
                                 std::max<Index>(effort.most_draws / draws.chains(), 200));
  const Index length = draws.size() / stride;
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

std::vector<Index> Judge::spread_over(Index count, Index most) {
  const Index stride = count <= most ? 1 : divide_up(2 * count, most);
  std::vector<Index> chosen;
  for (Index i = 0; i < count; ++i) {
    if (i % stride == 0 || std::min(i, count - 1 - i) < most / 4) chosen.push_back(i);
  }
  return chosen;
}

}  // namespace hastings
