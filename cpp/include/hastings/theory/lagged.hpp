// Pairs of chains, one L steps ahead of the other, run until they meet (Biswas, Jacob and Vanetti,
// 2019; Jacob, O'Leary and Atchade, 2020).
#pragma once
#include "hastings/kernels/chains.hpp"

namespace hastings::theory {

/// A coupled kernel is a function `(Pairs&, Density<Target>&)`. It moves the active chains of both
/// sides, each by the same kernel, and equal states stay equal. Where y is active, so is x.
struct Pairs {
  Chains<> x, y;

  Index packs() const { return x.packs(); }
  Random& random(Index pack) { return x.random[pack]; }

  Mask differ(Index pack) const {
    Mask found(false);
    for (Index i = 0; i < x.points.dim(); ++i) {
      found = found | (x.points[pack][i] != y.points[pack][i]);
    }
    return found;
  }
};

struct Lagging {
  Index lag = 1;
  Index most_steps = 10'000;   ///< Coupled ones, after which a pair is reported as not having met.
  Index first = 0, last = -1;  ///< The times that an estimator averages over; by default none.

  /// The weight of X at time t in the plain average.
  double share(Index t) const { return first <= t && t <= last ? 1 / span() : 0; }

  /// The weight of X(t) - Y(t - lag) in the correction that removes that average's bias.
  double correction(Index t) const {
    if (last < first || t < first + lag) return 0;
    return double((t - first) / lag - divide_up(std::max(lag, t - last), lag) + 1) / span();
  }

 private:
  double span() const { return double(last - first + 1); }
};

/// The first t with X(t) = Y(t - lag) for each pack of pairs, or infinity.
///
/// `weigh(state, pair, weight)` gets the terms of each pair's unbiased estimator, which is the
/// sum of weight * h(state); `pair` numbers lane 0, and most lanes may have a weight of zero.
/// `pause()` is called at every step, and may throw.
template <class Coupled, class Target, class Weigh, class Pause>
std::vector<Real> meeting_times(Pairs& pairs, Coupled& kernel, Density<Target>& density,
                                const Lagging& plan, Weigh&& weigh, Pause&& pause) {
  const std::vector<Mask> present = pairs.x.active;
  std::vector<Mask> apart = present;
  std::vector<Real> times(pairs.packs(), Real(infinity));
  for (Index t = 0;; ++t) {
    const bool coupled = t >= plan.lag;
    const double share = plan.share(t), correction = plan.correction(t);
    bool moving = false;
    for (Index pack = 0; pack < pairs.packs(); ++pack) {
      if (coupled && any(apart[pack])) {
        const Mask met = apart[pack] & ~pairs.differ(pack);
        times[pack] = select(met, Real(double(t)), times[pack]);
        apart[pack] = t < plan.lag + plan.most_steps ? apart[pack] ^ met : Mask(false);
      }
      if (share > 0 || correction > 0) {
        const Index pair = pairs.x.first + pack * lanes;
        const Real difference = only(apart[pack], correction);
        weigh(pairs.x.points[pack], pair, only(present[pack], share) + difference);
        weigh(pairs.y.points[pack], pair, -difference);
      }
      pairs.x.active[pack] = t < plan.last ? present[pack] : apart[pack];
      pairs.y.active[pack] = coupled ? apart[pack] : Mask(false);
      moving |= any(pairs.x.active[pack]);
    }
    if (!moving) return times;
    kernel(pairs, density);
    pause();
  }
}

}  // namespace hastings::theory
