#pragma once
#include <array>

#include "hastings/kernels/stages.hpp"

namespace hastings {

/// The moves of the default kernel.
enum class Move {
  independent,      ///< To a fresh draw from the fitted law.
  local,            ///< Part of the way to one, by a Crank-Nicolson step.
  short_local,      ///< Far less of the way, for places where the law is too wide.
  along_axis,       ///< In one of the user's own coordinates, so it relies on no transformation.
  dilation,         ///< Up or down the neck of a funnel.
  trajectory,       ///< Of Hamiltonian dynamics.
  long_trajectory,  ///< Many times longer, for places where the metric is too narrow.
};

inline constexpr std::array all_moves{Move::independent,    Move::local,    Move::short_local,
                                      Move::along_axis,     Move::dilation, Move::trajectory,
                                      Move::long_trajectory};

template <class T>
struct ByMove : std::array<T, all_moves.size()> {
  T& operator[](Move move) { return this->data()[size_t(move)]; }
  const T& operator[](Move move) const { return this->data()[size_t(move)]; }
};

/// What one move did in an epoch.
struct MoveRecord {
  Total accepted;
  double outside = 0;    ///< Proposals that left the support.
  double gradients = 0;  ///< That the chains waited for.
  Vector travel;  ///< By coordinate: squared jumps, times their probabilities of being accepted.

  /// Adds an earlier record, which counts for `weight`.
  void add(const MoveRecord& other, double weight) {
    accepted.add({weight * other.accepted.sum, weight * other.accepted.count});
    outside += weight * other.outside;
    gradients += weight * other.gradients;
    if (other.travel.size() == travel.size()) travel += weight * other.travel;
  }

  void persist(Archive& archive) { archive(accepted, outside, gradients, travel); }
};

}  // namespace hastings
