#pragma once
#include <array>

#include "hastings/kernels/stages.hpp"

namespace hastings {

/// The moves of the default kernel.
enum Move {
  independent,      ///< To a fresh draw from the fitted law.
  local,            ///< Part of the way to one, by a Crank-Nicolson step.
  short_local,      ///< Far less of the way, for places where the law is too wide.
  along_axis,       ///< In one of the user's own coordinates, so it relies on no transformation.
  dilation,         ///< Along a flow that changes scale, for funnels.
  trajectory,       ///< Of Hamiltonian dynamics.
  long_trajectory,  ///< Many times longer, for places where the metric is too narrow.
  move_count
};

template <class T>
using ByMove = std::array<T, move_count>;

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
