#include "hastings/diagnostics/mixing.hpp"

#include <optional>

#include "diagnostics/ranks.hpp"
#include "diagnostics/series.hpp"
#include "hastings/diagnostics/quantiles.hpp"

namespace hastings {
namespace {

/// Each value's score, at its position in a matrix of `rows` rows.
Matrix normalise(const std::vector<Ranked>& sorted, const NormalScores& table, Index rows) {
  Matrix scores(rows, std::ssize(sorted) / rows);
  for (size_t first = 0, end = 0; first < sorted.size(); first = end) {
    while (end < sorted.size() && sorted[end].value == sorted[first].value) ++end;
    const double score = table[first + end - 1];
    for (size_t i = first; i < end; ++i) scores.data()[sorted[i].position] = score;
  }
  return scores;
}

/// The effective size of the indicator of some draws. They are few, so products are sums over them
/// alone, until so many lags are needed that a transform costs less.
double ess_of_marked(std::span<const Ranked> marked, Index rows, Index cols) {
  constexpr Index most_lags = 2000;
  const Index stride = 2 * rows;  // Each column is followed by zeros, which end its products.
  std::vector<std::uint8_t> flags(stride * cols);
  Vector counts = Vector::Zero(cols);
  std::vector<std::uint32_t> places(marked.size());
  for (size_t k = 0; k < marked.size(); ++k) {
    const std::uint32_t column = marked[k].position / std::uint32_t(rows);
    flags[places[k] = marked[k].position + column * std::uint32_t(rows)] = 1;
    ++counts[column];
  }
  const Vector means = counts / double(rows);
  Vector overlapping = 2 * counts;  // Marks in each column without its first lags, plus its last.
  std::optional<Series> dense;
  const auto products = [&](Index lag) {
    if (lag > most_lags) {
      using Bytes = Eigen::Matrix<std::uint8_t, Eigen::Dynamic, Eigen::Dynamic>;
      if (!dense)
        dense.emplace(Bytes::Map(flags.data(), stride, cols).topRows(rows).cast<double>());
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

}  // namespace

NormalScores scores_for(Index chains, Index draws) {
  const Index count = 2 * chains * (draws / 2);
  NormalScores table(std::max<Index>(2 * count - 1, 0));
  for (Index half_rank = 0; half_rank < count; ++half_rank) {
    const double score =
        normal_quantile((0.5 * double(half_rank) + 0.625) / (double(count) + 0.25));
    table[table.size() - 1 - half_rank] = -score;
    table[half_rank] = score;
  }
  return table;
}

Mixing diagnose(const Trace& trace, const NormalScores& scores) {
  Mixing mixing;
  if (trace.draws < fewest_draws) return mixing;
  const Matrix halves = halves_of(trace);
  if (!halves.allFinite()) return mixing;
  for (Index chain = 0; chain < trace.chains; ++chain) {
    mixing.frozen_chains += (halves.middleCols(2 * chain, 2).array() == trace(chain, 0)).all();
  }
  auto sorted = sort_with_positions({halves.data(), size_t(halves.size())});
  mixing.lowest = sorted.front().value;
  mixing.highest = sorted.back().value;

  Series bulk(normalise(sorted, scores, halves.rows()));
  mixing.ess_bulk = bulk.effective_size();
  for (Index chain = 0; chain < trace.chains; ++chain) {
    const double offset = std::abs(bulk.means().segment(2 * chain, 2).mean() - bulk.means().mean());
    mixing.largest_offset = std::max(mixing.largest_offset, offset);
  }
  const auto ess_below = [&](double level) {
    // An indicator and its complement have the same autocorrelations.
    const auto split =
        std::ranges::upper_bound(sorted, quantile(sorted, level), {}, &Ranked::value);
    const std::span<const Ranked> below(sorted.begin(), split), above(split, sorted.end());
    return ess_of_marked(below.size() < above.size() ? below : above, halves.rows(), halves.cols());
  };
  mixing.ess_tail = std::min(ess_below(0.05), ess_below(0.95));
  const auto distances = fold(sorted);
  const bool spread_varies = distances.front().value < distances.back().value;
  mixing.rhat = mixing.constant() ? 1.0 : bulk.rhat();
  if (spread_varies) {
    Series spread(normalise(distances, scores, halves.rows()));
    if (spread.rhat() > std::max(mixing.rhat, 1.01)) mixing.ess_spread = spread.effective_size();
    mixing.rhat = std::max(mixing.rhat, spread.rhat());
  }
  return mixing;
}

Mixing diagnose(const Trace& trace) {
  return diagnose(trace, scores_for(trace.chains, trace.draws));
}

}  // namespace hastings
