#pragma once
#include <array>
#include <memory>

#include "hastings/base/archive.hpp"
#include "hastings/diagnostics/trace.hpp"
#include "hastings/linear/matrix.hpp"

namespace hastings {

/// What a kernel may report of each draw, by ArviZ's names.
enum class Statistic {
  acceptance_rate,  ///< The mean probability of accepting, over the steps since the last draw.
  diverging,        ///< 1 if a trajectory diverged in any of those steps, and otherwise 0.
  energy            ///< The Hamiltonian at the draw.
};

inline constexpr std::array all_statistics{Statistic::acceptance_rate, Statistic::diverging,
                                           Statistic::energy};

/// The value for a draw that was made without it.
constexpr double unrecorded(Statistic kind) { return kind == Statistic::diverging ? 0 : NAN; }

/// Stored states, laid out (chain, draw, column), with their log densities and statistics.
class Draws {
 public:
  Draws() = default;
  Draws(Index chains, Index width) : chains_(chains), width_(width) {}

  Index chains() const { return chains_; }
  Index width() const { return width_; }
  Index size() const { return size_; }  ///< Per chain.
  Index capacity() const { return capacity_; }

  double* row(Index chain, Index draw) const {
    return values_.get() + (chain * capacity_ + draw) * width_;
  }
  double& log_density(Index chain, Index draw) const {
    return log_densities_[chain * capacity_ + draw];
  }

  /// Column `width()` is the log density.
  Trace trace(Index column) const;

  bool holds(Statistic kind) const { return bool(statistics_[size_t(kind)]); }

  /// Makes room for a statistic, if there is none. In the draws so far it is `unrecorded`.
  void hold(Statistic kind);

  /// These two are only for a statistic that is held.
  double& statistic(Statistic kind, Index chain, Index draw) const {
    return statistics_[size_t(kind)][chain * capacity_ + draw];
  }
  Trace trace(Statistic kind) const;

  /// Declares that rows up to `size` have been written.
  void extend_to(Index size) { size_ = size; }

  /// Keeps the last `count` of every `stride`-th draw, counting back from the newest, and makes
  /// room for `room` more. The statistics of a draw take in those of the draws dropped before it.
  /// Copies made earlier keep the old storage.
  void rearrange(Index count, Index stride, Index room);

  /// About `most` evenly spaced draws of `columns`, one in each matrix column, chain after chain.
  /// As in `trace`, column `width()` is the log density.
  Matrix cloud(std::span<const Index> columns, Index most) const;

  void persist(Archive& archive);

 private:
  Index chains_ = 0, width_ = 0, size_ = 0, capacity_ = 0;
  std::shared_ptr<double[]> values_, log_densities_;
  std::array<std::shared_ptr<double[]>, all_statistics.size()> statistics_;
};

}  // namespace hastings
