#include "hastings/diagnostics/mixing.hpp"

#include <optional>

#include "diagnostics/levels.hpp"
#include "diagnostics/series.hpp"

namespace hastings {
namespace {

/// Overwrites `draws` with the scores of their levels.
Series scored(Matrix& draws, const Levels& levels, const std::vector<double>& scores) {
  std::ranges::transform(levels.of_draws(), draws.data(), [&](Index k) { return scores[k]; });
  return Series(draws);
}

/// The effective size of the indicator of the draws up to a quantile, or of its complement, which
/// is the same. The rarer is marked, so products are sums over few draws, until so many lags are
/// needed that a transform costs less.
double ess_below(double share, const Levels& levels, Index rows, Index cols) {
  constexpr Index most_lags = 2000;
  const auto split = std::uint32_t(levels.first_above(share));
  const Index below = levels.below(split), marked = std::min(below, rows * cols - below);
  const Index stride = 2 * rows;  // Each column is followed by zeros, which end its products.
  std::vector<std::uint8_t> flags(stride * cols);
  std::vector<std::uint32_t> places(marked + 1);
  Vector counts(cols);
  std::uint32_t* next = places.data();
  for (Index c = 0; c < cols; ++c) {
    const std::uint32_t *first = next, *column = levels.of_draws().data() + c * rows;
    for (Index t = 0; t < rows; ++t) {
      *next = std::uint32_t(c * stride + t);
      next += (column[t] < split) == (marked == below);
    }
    counts[c] = double(next - first);
  }
  places.pop_back();
  for (const std::uint32_t place : places) flags[place] = 1;
  const Vector means = counts / double(rows);
  Vector overlapping = 2 * counts;  // Marks in each column without its first lags, plus its last.
  Matrix indicators;
  std::optional<Series> dense;
  const auto products = [&](Index lag) {
    if (lag > most_lags) {
      using Bytes = Eigen::Matrix<std::uint8_t, Eigen::Dynamic, Eigen::Dynamic>;
      const auto columns = Bytes::Map(flags.data(), stride, cols).topRows(rows);
      if (!dense) dense.emplace(indicators = columns.cast<double>());
      return dense->lagged_products(lag);
    }
    Index pairs = 0;
    for (const std::uint32_t place : places) pairs += flags[place + lag];
    for (Index c = 0; c < cols; ++c) {
      overlapping[c] -= flags[c * stride + lag - 1] + flags[c * stride + rows - lag];
    }
    return double(pairs) - means.dot(overlapping) + double(rows - lag) * means.squaredNorm();
  };
  return Variances(means, counts.sum() - counts.dot(means), rows).effective_size(products);
}

/// The most draws in a row that a chain spent in either tail. A tail is left out if ties make it
/// far more than its `share`.
Index longest_excursion(double share, const Levels& levels, Index length) {
  const std::span<const std::uint32_t> draws = levels.of_draws();
  const auto high = std::uint32_t(levels.first_above(1 - share));
  auto low = std::uint32_t(levels.first_above(share));
  if (double(levels.below(low)) > 2 * share * double(draws.size())) --low;
  Index longest = 0;
  for (size_t first = 0; first < draws.size(); first += length) {
    Index below = 0, above = 0;
    for (const std::uint32_t level : draws.subspan(first, length)) {
      below = level < low ? below + 1 : 0;
      above = level >= high ? above + 1 : 0;
      longest = std::max({longest, below, above});
    }
  }
  return longest;
}

}  // namespace

Mixing diagnose(const Trace& trace, Ranks ranks) {
  Mixing mixing;
  if (trace.draws < fewest_draws) return mixing;
  Matrix halves = halves_of(trace);
  const Index rows = halves.rows(), cols = halves.cols();
  if ((0 * halves).sum() != 0) return mixing;  // Some are not finite.
  for (Index chain = 0; chain < trace.chains; ++chain) {
    mixing.frozen_chains += (halves.middleCols(2 * chain, 2).array() == trace(chain, 0)).all();
  }
  mixing.lowest = halves.minCoeff();
  mixing.highest = halves.maxCoeff();
  const double bins = ranks == Ranks::binned ? 12 * std::sqrt(double(halves.size())) : 0;
  const Levels levels({halves.data(), size_t(halves.size())}, std::uint32_t(bins));

  Series bulk = scored(halves, levels, levels.scores());
  mixing.ess_bulk = bulk.effective_size();
  mixing.rhat = mixing.constant() ? 1.0 : bulk.rhat();
  const Vector centres = bulk.means().reshaped(2, trace.chains).colwise().mean();
  mixing.largest_offset = (centres.array() - centres.mean()).abs().maxCoeff();
  mixing.ess_tail =
      std::min(ess_below(0.05, levels, rows, cols), ess_below(0.95, levels, rows, cols));
  mixing.longest_excursion = longest_excursion(0.05, levels, 2 * rows);
  if (const std::vector<double> scores = levels.spread_scores(); !scores.empty()) {
    Series spread = scored(halves, levels, scores);
    if (spread.rhat() > std::max(mixing.rhat, 1.01)) mixing.ess_spread = spread.effective_size();
    mixing.rhat = std::max(mixing.rhat, spread.rhat());
  }
  return mixing;
}

}  // namespace hastings
