#pragma once

#include "hastings/diagnostics/digest.hpp"
#include "hastings/run/watch.hpp"
#include "hastings/simd/points.hpp"

namespace hastings {

/// One batch of chains' part in the `Digest` of every coordinate. It takes as much memory as two
/// or three draws, however long the run.
class RunningMoments {
 public:
  /// Takes a draw of the first `chains` lanes, made `steps` after the last.
  void add(const Points& points, Index chains, const Watch& watch, Index steps) {
    if (pooled_.empty()) {
      chains_ = chains;
      pooled_.resize(points.dim());
      means_.resize(points.dim() * points.packs());
    }
    note_extremes(points);
    unseen_steps_ += steps;
    // A run may end long before it was planned to, so the first looks are closer.
    const double spacing = std::min(double(watch.look_spacing), (closed_steps_ + open_steps_) / 8);
    if (double(unseen_steps_) < spacing) return;
    look(points, watch, double(std::exchange(unseen_steps_, 0)));
    if (open_steps_ >= double(watch.batch_length)) close_batch();
  }

  /// Adds these chains, numbered from `first`, to a digest. The open batch counts as a short one.
  void contribute(Index coordinate, Index first, Digest& digest) const {
    if (looks_ == 0) return;
    digest.looks = looks_;
    digest.steps = closed_steps_ + open_steps_;
    digest.squared_lengths = squared_lengths_ + square(open_steps_);
    Pooled pooled = pooled_[coordinate];
    for (Index pack = 0; pack < packs_for(chains_); ++pack) {
      const Means means = closed(means_[pack * dim() + coordinate], pooled);
      for_each_lane(used(pack), [&](Index lane) {
        digest.scores[first + pack * lanes + lane] = means.score[lane];
        digest.spreads[first + pack * lanes + lane] = means.spread[lane];
        digest.frozen_chains += !(means.moved >> lane & 1);
      });
    }
    digest.score_sums.add(pooled.score);
    digest.spread_sums.add(pooled.spread);
    digest.lowest = std::min(digest.lowest, pooled.lowest);
    digest.highest = std::max(digest.highest, pooled.highest);
  }

  void persist(Archive& archive) {
    archive(chains_, looks_, unseen_steps_, open_steps_, closed_steps_, squared_lengths_, means_,
            pooled_);
  }

 private:
  // Scores need few digits. xsimd would convert them one at a time.
  using Floats [[gnu::vector_size(lanes * sizeof(float)), gnu::aligned(sizeof(float))]] = float;
  using Doubles [[gnu::vector_size(sizeof(Real))]] = double;

  /// A draw right on a bound would otherwise outweigh all the rest.
  static constexpr double nearest_to_an_edge = 0x1p50;

  /// Of one coordinate of one pack: over the closed batches, and over the open one.
  struct Means {
    Floats score{}, spread{}, open_score{}, open_spread{};
    std::uint32_t moved = 0;  ///< A bit for each lane.
  };

  /// Of one coordinate of all these chains.
  struct Pooled {
    SeriesSums score, spread;
    double lowest = infinity, highest = -infinity;
  };

  static Real load(Floats floats) {
    return std::bit_cast<Real>(__builtin_convertvector(floats, Doubles));
  }
  static Floats rounded(Real values) {
    return __builtin_convertvector(std::bit_cast<Doubles>(values), Floats);
  }

  /// log2(1 + x), in straight lines between whole values: the bits of 1 + x, read as a number.
  static Real rough_logarithm(Real x) {
    const Real biased = as_real(as_word(1.0 + x) >> 11 | as_word(Real(2048.0))) - 2048.0;
    return select(x < 1.0, x, biased - 1023.0);
  }

  /// Moves a running mean towards a value. One that equals the value stays as it is.
  static void blend(Floats& mean, Real value, double share) {
    const Real before = load(mean);
    mean = rounded(before + share * (value - before));
  }

  Index dim() const { return std::ssize(pooled_); }
  Mask used(Index pack) const { return first_lanes(chains_ - pack * lanes); }

  void note_extremes(const Points& points) {
    for (Index pack = 0; pack < points.packs(); ++pack) {
      const ConstCoordinates x = points[pack];
      const Mask own = used(pack);
      for (Index i = 0; i < dim(); ++i) {
        Pooled& pooled = pooled_[i];
        if (none(own & ((x[i] < pooled.lowest) | (x[i] > pooled.highest)))) continue;
        pooled.lowest = reduce_min(select(own, min(x[i], Real(pooled.lowest)), Real(infinity)));
        pooled.highest = reduce_max(select(own, max(x[i], Real(pooled.highest)), Real(-infinity)));
      }
    }
  }

  static Real score_of(Real x, double centre, double inverse_scale, const Bound* edge) {
    const Real offset = x - centre;
    Real ratio = abs(offset) * inverse_scale;
    if (edge) {
      const Real room = select(offset < 0.0, x - edge->low, edge->high - x);
      ratio += only(offset != 0.0, min(abs(offset) / room, Real(nearest_to_an_edge)));
    }
    return copysign(load(rounded(rough_logarithm(ratio))), offset);
  }

  void look(const Points& points, const Watch& watch, double weight) {
    const double share = weight / (open_steps_ += weight);
    for (Index pack = 0; pack < points.packs(); ++pack) {
      const ConstCoordinates x = points[pack];
      const Mask own = used(pack);
      auto next_edge = watch.edges.begin();
      for (Index i = 0; i < dim(); ++i) {
        const bool bounded = next_edge != watch.edges.end() && next_edge->index == i;
        const Real score = only(own, score_of(x[i], watch.centres[i], watch.inverse_scales[i],
                                              bounded ? &*next_edge++ : nullptr));
        const Real spread = square(score);
        Means& means = means_[pack * dim() + i];
        if (looks_ > 0) means.moved |= std::uint32_t((score != load(means.open_score)).mask());
        blend(means.open_score, score, share);
        blend(means.open_spread, spread, share);
        pooled_[i].score.squares += weight * reduce_add(spread);
        pooled_[i].spread.squares += weight * reduce_add(square(spread));
      }
    }
    ++looks_;
  }

  /// The means once the open batch has joined the others, and `pooled` has it too.
  Means closed(Means means, Pooled& pooled) const {
    const auto join = [&](Floats open, Floats& total, SeriesSums& sums) {
      const Real mean = load(open), weighted = square(open_steps_) * mean;
      sums.add({0, reduce_add(weighted), reduce_add(weighted * mean)});
      blend(total, mean, open_steps_ / (closed_steps_ + open_steps_));
    };
    join(means.open_score, means.score, pooled.score);
    join(means.open_spread, means.spread, pooled.spread);
    return means;
  }

  void close_batch() {
    for (Index pack = 0; pack < packs_for(chains_); ++pack) {
      for (Index i = 0; i < dim(); ++i) {
        Means& means = means_[pack * dim() + i];
        means = closed(means, pooled_[i]);
      }
    }
    squared_lengths_ += square(open_steps_);
    closed_steps_ += std::exchange(open_steps_, 0);
  }

  Index chains_ = 0, looks_ = 0, unseen_steps_ = 0;
  double open_steps_ = 0, closed_steps_ = 0, squared_lengths_ = 0;
  std::vector<Means> means_;
  std::vector<Pooled> pooled_;
};

}  // namespace hastings
