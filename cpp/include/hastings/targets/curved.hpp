// Two standard hard targets. Neither is normalised.
#pragma once
#include "hastings/simd/lanes.hpp"

namespace hastings::targets {

/// x0 ~ N(0, scale^2), x1 ~ N(-curvature (x0^2 - scale^2), 1), and the rest standard normal
/// (Haario, Saksman and Tamminen, 1999).
struct Banana {
  double curvature = 0.03;
  double scale = 10;

  Real log_density(ConstCoordinates x) const {
    Real sum = square(x[0] / scale) + square(x[1] + curvature * (x[0] * x[0] - scale * scale));
    for (const Real& coordinate : x.subspan(2)) sum += coordinate * coordinate;
    return -0.5 * sum;
  }
};

/// x0 ~ N(0, scale^2), and the rest N(0, exp(x0)) (Neal, 2003).
struct Funnel {
  double scale = 3;

  Real log_density(ConstCoordinates x) const {
    Real sum(0.0);
    for (const Real& coordinate : x.subspan(1)) sum += coordinate * coordinate;
    return -0.5 * (square(x[0] / scale) + sum * exp(-x[0]) + double(x.size() - 1) * x[0]);
  }
};

}  // namespace hastings::targets
