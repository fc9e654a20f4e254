#pragma once
#include "hastings/random/random.hpp"

namespace hastings {

/// A standard normal variate in [low, high], however far out or narrow that is (Robert, 1995).
inline double truncated_normal(double low, double high, ScalarRandom& random) {
  if (!(low < high)) return low;
  if (high < -low) return -truncated_normal(-high, -low, random);
  const auto exponential = [&] { return -std::log(1 - random.uniform()); };
  const double nearest = std::max(low, 0.0), rate = nearest / 2 + std::hypot(nearest / 2, 1.0);
  for (;;) {
    if ((high - nearest) * rate < 1.5) {
      const double z = std::lerp(low, high, random.uniform());
      if (2 * exponential() >= (z - nearest) * (z + nearest)) return z;
    } else {
      const double excess = exponential() / rate;
      const double z = (low < 0 && random() % 2 ? -1 : 1) * (nearest + excess);
      if (z >= low && z <= high && 2 * exponential() >= square(excess - 1 / rate)) return z;
    }
  }
}

/// The same in the `active` lanes. A plain normal variate is tried first.
inline Real truncated_normal(Real low, Real high, Mask active, Random& random) {
  Real z = random.normal();
  const Word seeds = random.bits();
  for_each_lane(active & ((z < low) | (z > high)), [&](Index lane) {
    ScalarRandom own(lane_of(seeds, lane));
    set_lane(z, lane, truncated_normal(lane_of(low, lane), lane_of(high, lane), own));
  });
  return z;
}

}  // namespace hastings
