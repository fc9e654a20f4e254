#pragma once
#include "diagnostics/ranks.hpp"
#include "hastings/special/quantiles.hpp"

namespace hastings {

/// Finite draws as ascending levels. The draws on a level count as tied, and share their mean rank.
class Levels {
 public:
  /// With `bins`, close draws are tied unless that hides much, which saves sorting them.
  Levels(std::span<const double> draws, std::uint32_t bins) : of_(draws.size()) {
    const std::uint32_t count = std::max(bins, 256u);
    const Keys keys(draws, count);
    const size_t most_merged = bins ? 8 + 8 * draws.size() / count : 0;
    if (!((bins || keys.ties_are_common()) && bin(draws, keys, count, most_merged))) sort(draws);
  }

  Index size() const { return std::ssize(values_); }
  std::span<const std::uint32_t> of_draws() const { return of_; }

  /// The draws on the levels below this one.
  Index below(Index level) const { return starts_[level]; }

  /// The first level above a quantile, which is interpolated as NumPy does.
  Index first_above(double share) const {
    const double place = share * double(of_.size() - 1), low = std::floor(place);
    const double quantile = std::lerp(at_rank(Index(low)), at_rank(Index(low) + 1), place - low);
    return std::ranges::upper_bound(values_, quantile) - values_.begin();
  }

  /// Blom's normal score of each level.
  std::vector<double> scores() const {
    std::vector<double> scores(values_.size());
    for (Index level = 0; level < size(); ++level)
      scores[level] = score(starts_[level], starts_[level + 1]);
    return scores;
  }

  /// The same for the distance from the median, or nothing if that does not vary. The two sides
  /// are merged, not sorted again.
  std::vector<double> spread_scores() const {
    const Index count = std::ssize(of_);
    const double median = (at_rank(count / 2 - 1) + at_rank(count / 2)) / 2;
    const auto distance = [&](Index level) { return std::abs(values_[level] - median); };
    std::vector<double> scores(values_.size());
    for (Index low = 0, high = size(); low < high;) {
      const Index end = starts_[high] - starts_[low], first = low, last = high;
      const double farthest = std::max(distance(low), distance(high - 1));
      while (low < high && distance(low) == farthest) ++low;
      while (low < high && distance(high - 1) == farthest) --high;
      if (end == count && low == high) return {};
      const double shared = score(starts_[high] - starts_[low], end);
      std::fill(scores.begin() + first, scores.begin() + low, shared);
      std::fill(scores.begin() + high, scores.begin() + last, shared);
    }
    return scores;
  }

 private:
  /// Of the draws with ranks from `first` to before `end`.
  double score(Index first, Index end) const {
    return special::normal_quantile((0.5 * double(first + end) + 0.125) /
                                    (double(of_.size()) + 0.25));
  }

  double at_rank(Index rank) const {
    return values_[std::ranges::upper_bound(starts_, rank) - starts_.begin() - 1];
  }

  /// Fails if a bin of over `most_merged` draws holds different ones.
  bool bin(std::span<const double> draws, Keys key_of, std::uint32_t bins, size_t most_merged) {
    std::vector<std::uint32_t> counts(bins), levels(bins);
    std::vector<double> examples(bins);
    std::ranges::transform(draws, of_.begin(), key_of);
    for (size_t i = 0; i < draws.size(); ++i) ++counts[of_[i]], examples[of_[i]] = draws[i];
    if (std::ranges::max(counts) > most_merged) {
      for (size_t i = 0; i < draws.size(); ++i) {
        if (draws[i] != examples[of_[i]] && counts[of_[i]] > most_merged) return false;
      }
    }
    for (std::uint32_t key = 0; key < bins; ++key) {
      if (counts[key] == 0) continue;
      levels[key] = std::uint32_t(size());
      values_.push_back(examples[key]);
      starts_.push_back(starts_.back() + counts[key]);
    }
    for (std::uint32_t& key : of_) key = levels[key];
    return true;
  }

  void sort(std::span<const double> draws) {
    const std::vector<Ranked> sorted = sort_with_positions(draws);
    values_.reserve(sorted.size());
    starts_.reserve(sorted.size() + 1);
    for (size_t i = 0; i < sorted.size(); ++i) {
      of_[sorted[i].position] = std::uint32_t(size());
      if (i + 1 < sorted.size() && sorted[i + 1].value == sorted[i].value) continue;
      values_.push_back(sorted[i].value);
      starts_.push_back(std::uint32_t(i + 1));
    }
  }

  std::vector<std::uint32_t> of_, starts_{0};
  std::vector<double> values_;
};

}  // namespace hastings
