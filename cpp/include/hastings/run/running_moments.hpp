#pragma once

#include "hastings/simd/points.hpp"

namespace hastings {

/// The running mean and variance of every coordinate of a batch, which is all that is kept of the
/// coordinates that are not stored.
class RunningMoments {
 public:
  void add(const Points& points) {
    if (count_++ == 0) means_ = squares_ = Points(points.dim(), points.packs());
    const double weight = 1 / count_;
    for (Index pack = 0; pack < points.packs(); ++pack) {
      const ConstCoordinates x = points[pack];
      const Coordinates mean = means_[pack], squares = squares_[pack];
      for (size_t i = 0; i < x.size(); ++i) {
        const Real before = x[i] - mean[i];
        mean[i] += weight * before;
        squares[i] += before * (x[i] - mean[i]);
      }
    }
  }

  double count() const { return count_; }
  double mean(Index chain, Index i) const {
    return lane_of(means_[chain / lanes][i], chain % lanes);
  }
  double variance(Index chain, Index i) const {
    return lane_of(squares_[chain / lanes][i], chain % lanes) / (count_ - 1);
  }

  void persist(Archive& archive) { archive(count_, means_, squares_); }

 private:
  double count_ = 0;
  Points means_, squares_;
};

}  // namespace hastings
