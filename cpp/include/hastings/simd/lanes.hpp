// One SIMD register holds the same quantity for several chains. Such a group is a "pack".
#pragma once
#include <bit>
#include <cstring>
#include <xsimd/xsimd.hpp>

#include "hastings/base/basics.hpp"

namespace hastings {

using Real = xsimd::batch<double>;
using Mask = xsimd::batch_bool<double>;
using Word = xsimd::batch<std::uint64_t>;

/// The coordinates of one pack of chains.
using Coordinates = std::span<Real>;
using ConstCoordinates = std::span<const Real>;

inline constexpr Index lanes = Real::size;
constexpr Index packs_for(Index chains) { return divide_up(chains, lanes); }

template <class T>
T lane_of(const xsimd::batch<T>& pack, Index lane) {
  T value;
  std::memcpy(&value, reinterpret_cast<const char*>(&pack) + lane * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void set_lane(xsimd::batch<T>& pack, Index lane, T value) {
  std::memcpy(reinterpret_cast<char*>(&pack) + lane * sizeof(T), &value, sizeof(T));
}

inline Real as_real(Word bits) { return xsimd::bitwise_cast<double>(bits); }
inline Word as_word(Real value) { return xsimd::bitwise_cast<std::uint64_t>(value); }

/// True in the first `count` lanes.
inline Mask first_lanes(Index count) {
  Real index(0.0);
  for (Index lane = 0; lane < lanes; ++lane) set_lane(index, lane, double(lane));
  return index < double(count);
}

inline Index count_lanes(Mask mask) { return Index(xsimd::count(mask)); }

template <class Visit>
void for_each_lane(Mask mask, Visit&& visit) {
  for (auto bits = mask.mask(); bits != 0; bits &= bits - 1) visit(Index(std::countr_zero(bits)));
}

/// `value` where `mask` holds, and zero elsewhere.
inline Real only(Mask mask, Real value) { return select(mask, value, Real(0.0)); }

/// log(1 + exp(x)) without overflow.
inline Real softplus(Real x) { return max(x, Real(0.0)) + log1p(exp(-abs(x))); }

}  // namespace hastings
