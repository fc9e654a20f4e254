#pragma once
#include <array>
#include <vector>

#include "hastings/base/archive.hpp"
#include "hastings/simd/lanes.hpp"

namespace hastings {

/// The vector states of a batch of chains: pack by pack, then coordinate by coordinate.
class Points {
 public:
  Points() = default;
  Points(Index dim, Index packs) { reshape(dim, packs); }

  /// Allocates only to grow, so that kernels on blocks of any size can share one buffer.
  void reshape(Index dim, Index packs) {
    dim_ = dim;
    packs_ = packs;
    if (std::ssize(values_) < dim * packs) values_.resize(dim * packs, Real(0.0));
  }

  Index dim() const { return dim_; }
  Index packs() const { return packs_; }
  Coordinates operator[](Index pack) { return {values_.data() + pack * dim_, size_t(dim_)}; }
  ConstCoordinates operator[](Index pack) const {
    return {values_.data() + pack * dim_, size_t(dim_)};
  }

  void copy_where(Index pack, Mask mask, const Points& source) {
    const Coordinates to = (*this)[pack];
    const ConstCoordinates from = source[pack];
    for (size_t i = 0; i < to.size(); ++i) to[i] = select(mask, from[i], to[i]);
  }

  void persist(Archive& archive) { archive(dim_, packs_, values_); }

 private:
  Index dim_ = 0;
  Index packs_ = 0;
  std::vector<Real> values_;
};

inline void read_lane(ConstCoordinates x, Index lane, double* point) {
  for (const Real& coordinate : x) *point++ = lane_of(coordinate, lane);
}

inline void write_lane(Coordinates x, Index lane, const double* point) {
  for (Real& coordinate : x) set_lane(coordinate, lane, *point++);
}

inline std::vector<double> point_in_lane(ConstCoordinates x, Index lane) {
  std::vector<double> point(x.size());
  read_lane(x, lane, point.data());
  return point;
}

/// States of any copyable type, one to a lane. It stands in for `Points` in a Hastings kernel.
template <class State>
class Objects {
 public:
  Objects(const State& state, Index packs) : states_(packs * lanes, state) {}

  Index packs() const { return std::ssize(states_) / lanes; }
  std::span<State> operator[](Index pack) { return {&states_[pack * lanes], size_t(lanes)}; }
  std::span<const State> operator[](Index pack) const {
    return {&states_[pack * lanes], size_t(lanes)};
  }

  void copy_where(Index pack, Mask mask, const Objects& source) {
    for_each_lane(mask, [&](Index lane) { (*this)[pack][lane] = source[pack][lane]; });
  }

 private:
  std::vector<State> states_;
};

}  // namespace hastings
