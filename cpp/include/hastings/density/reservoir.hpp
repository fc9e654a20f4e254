#pragma once
#include <atomic>
#include <bit>
#include <mutex>

#include "hastings/linear/matrix.hpp"

namespace hastings {

/// A stratified sample of the points at which a target was evaluated, with their values. A target
/// that agrees with this one at every such point would have given the same run, so the sample
/// identifies a black box without one further call. Any thread may add to it.
///
/// A point is a hit if it is above the `floor`, and else a miss. Each stratum keeps the evaluations
/// with the lowest keys, which are all those below its limit. So an earlier run's sample merges
/// with this one's.
class Reservoir {
 public:
  struct Entry {
    double key, log_density;
    Vector point;
  };

  /// The strata, which files store. The first has evaluations of every kind. Then come the misses:
  /// those among the hits, and those beyond them on several sides. Next are the hits in the tails,
  /// by the logarithm of their depth. Then each side, the low and the high of each coordinate, has
  /// its outermost hits, whose keys are that coordinate and its negative. Last, each has the misses
  /// beyond it alone, which a move of that edge turns into hits. All other keys are uniform.
  static constexpr Index uniform = 0, among_hits = 1, beyond_hits = 2, tails = 18, outermost = 34;

  explicit Reservoir(Index dim);

  Index strata() const { return std::ssize(limits_); }
  Index dim() const { return (strata() - outermost) / 4; }
  Index beyond_one_side() const { return outermost + 2 * dim(); }
  double limit(Index stratum) const { return limits_[stratum].load(std::memory_order_relaxed); }
  double height() const { return height_.load(std::memory_order_relaxed); }

  /// Many functions return a number such as -1e100 in place of -inf.
  double floor() const { return height() - 1e6; }

  /// A hit outside these is among the outermost.
  double low(Index i) const { return limit(outermost + 2 * i); }
  double high(Index i) const { return -limit(outermost + 2 * i + 1); }

  /// Most evaluations are hits above this height, and have a key over `common_limit`. None of
  /// those is kept, unless it is a record.
  double common_height() const { return height() - shallowest_tail * (1 << common_tails); }
  double common_limit() const {
    double most = limit(uniform);
    for (Index k = 0; k < common_tails; ++k) most = std::max(most, limit(tails + k));
    return most;
  }

  /// Near the top, a hit has no stratum but the `uniform` one.
  Index stratum_of_hit(double log_density) const {
    const double depth = (height() - log_density) / shallowest_tail;
    if (!(depth >= 1)) return uniform;
    const Index octaves = Index(std::bit_cast<std::uint64_t>(depth) >> 52) - 1023;
    return std::min(tails + octaves, outermost - 1);
  }

  Index stratum_of_miss(std::span<const double> point) const;

  void add(Index stratum, double key, std::span<const double> point, double log_density);

  /// For a hit that may be the highest, or among the outermost.
  void add_record(std::span<const double> point, double log_density);

  /// Takes up the limits and the height of an earlier sample, whose entries have been added.
  void follow(std::span<const double> limits, double height);

  /// In no particular order. No thread may be adding.
  const std::vector<Entry>& entries(Index stratum) const { return heaps_[stratum]; }

 private:
  static constexpr double shallowest_tail = 4;
  static constexpr Index common_tails = 2;

  size_t capacity(Index stratum) const;

  std::atomic<double> height_ = -infinity;
  std::vector<std::atomic<double>> limits_;
  std::vector<std::vector<Entry>> heaps_;
  std::mutex mutex_;
};

}  // namespace hastings
