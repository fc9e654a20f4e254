#pragma once
#include <memory>

#include "hastings/base/archive.hpp"
#include "hastings/diagnostics/trace.hpp"
#include "hastings/linear/matrix.hpp"

namespace hastings {

/// Stored states, laid out (chain, draw, column), with their log densities.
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

  /// Declares that rows up to `size` have been written.
  void extend_to(Index size) { size_ = size; }

  /// Keeps the last `count` of every `stride`-th draw, counting back from the newest, and makes
  /// room for `room` more. Copies made earlier keep the old storage.
  void rearrange(Index count, Index stride, Index room);

  /// About `most` evenly spaced draws of `columns`, one in each matrix column, chain after chain.
  /// As in `trace`, column `width()` is the log density.
  Matrix cloud(std::span<const Index> columns, Index most) const;

  void persist(Archive& archive);

 private:
  Index chains_ = 0, width_ = 0, size_ = 0, capacity_ = 0;
  std::shared_ptr<double[]> values_, log_densities_;
};

}  // namespace hastings
