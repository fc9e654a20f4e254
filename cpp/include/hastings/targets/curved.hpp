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

  Real log_density(ConstCoordinates x, Coordinates gradient) const {
    for (size_t i = 0; i < x.size(); ++i) gradient[i] = -x[i];
    gradient[1] -= curvature * (x[0] * x[0] - scale * scale);
    gradient[0] = x[0] * (2 * curvature * gradient[1] - 1 / (scale * scale));
    return log_density(x);
  }

  double cost() const { return 10; }
};

/// x0 ~ N(0, scale^2), and the rest N(0, exp(x0)) (Neal, 2003).
struct Funnel {
  double scale = 3;

  Real log_density(ConstCoordinates x) const { return log_density_at(x, spread(x) * exp(-x[0])); }

  Real log_density(ConstCoordinates x, Coordinates gradient) const {
    const Real precision = exp(-x[0]), distance_squared = spread(x) * precision;
    for (size_t i = 1; i < x.size(); ++i) gradient[i] = -x[i] * precision;
    gradient[0] = 0.5 * (distance_squared - double(x.size() - 1)) - x[0] / (scale * scale);
    return log_density_at(x, distance_squared);
  }

  double cost() const { return 30; }

 private:
  static Real spread(ConstCoordinates x) {
    Real sum(0.0);
    for (const Real& coordinate : x.subspan(1)) sum += coordinate * coordinate;
    return sum;
  }

  Real log_density_at(ConstCoordinates x, Real distance_squared) const {
    return -0.5 * (square(x[0] / scale) + distance_squared + double(x.size() - 1) * x[0]);
  }
};

}  // namespace hastings::targets
