// Rules for how often a random scan should choose each of its kernels, and the guard on them.
#pragma once
#include "hastings/kernels/stages.hpp"

namespace hastings {

/// The kernels of a scan, as a rule sees them.
struct Updates {
  std::vector<Block> blocks;  ///< Spelled out. The builtin rules need them disjoint.
  Vector costs;               ///< Of one update, in any unit.
  Vector effects;  ///< How much of an exact draw of its block each update is worth, up to 1.

  /// One exact update for each coordinate, all at the same cost.
  static Updates coordinatewise(Index dim);
};

/// The spectral gap of a random scan on a Gaussian with this covariance, per unit of cost. For
/// another target it is the pseudo-spectral gap (Chimisov, Latuszynski and Roberts, 2018).
double pseudo_gap(const Matrix& covariance, const Updates& updates, const Vector& probabilities);

/// The probabilities that maximise `pseudo_gap`, to a relative `tolerance`.
Vector gap_probabilities(const Matrix& covariance, const Updates& updates, double tolerance = 1e-9);

/// The probabilities that minimise the asymptotic variance of the mean of c'x, per unit of cost.
Vector variance_probabilities(const Matrix& covariance, const Updates& updates, const Vector& c);

/// Suggests weights. `Updates` indexes the columns of the epoch's draws.
using SelectionRule =
    std::function<Vector(const Epoch&, const Updates&, const Vector& probabilities)>;

/// The two rules above, on the covariance of the draws. `c` has an entry for every coordinate.
SelectionRule gap_rule();
SelectionRule variance_rule(Vector c);

/// No kernel's probability falls below this share of the uniform one.
inline constexpr double probability_floor = 0.1;

/// Where a scan's probabilities go when a rule suggests these weights: lifted onto the floor, and
/// only `gain` of the way. With gains that tend to 0, this meets the conditions that Latuszynski,
/// Roberts and Rosenthal (2013) put on the weights, whatever the rule does.
Vector guarded_probabilities(const Vector& present, const Vector& weights, double gain);

}  // namespace hastings
