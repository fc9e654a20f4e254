#pragma once
#include "hastings/transforms/bends.hpp"

namespace hastings {

/// The coordinates most likely to repay a bend, best first: those whose value goes with the size
/// of the others, or whose square goes with their values.
std::vector<Index> likely_drivers(const Matrix& points, Index count);

/// `ess` is the effective number of points. Effects that it cannot tell from noise are shrunk.
Bend fit_bend(const Matrix& points, Index driver, double ess);

/// Straightens the points in place, and returns the mean of log |dz/du|.
double straighten(const Bend& bend, Matrix& points);

}  // namespace hastings
