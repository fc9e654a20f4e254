// Couplings of the builtins' continuous conditionals. The draws are the builtins' own.
#pragma once
#include "hastings/special/tails.hpp"
#include "hastings/targets/gaussian.hpp"
#include "hastings/targets/hierarchical_normal.hpp"
#include "hastings/theory/couplings.hpp"
#include "hastings/theory/lagged.hpp"
#include "hastings/theory/offered.hpp"

namespace hastings::theory {

/// `Pair` has `draw(x, y, random, active, coupled)`, which redraws a block of x in the active
/// lanes, and of y in the coupled ones.
template <class Pair>
struct CoupledGibbs {
  Pair conditionals;

  template <class Target>
  void operator()(Pairs& pairs, Density<Target>&) {
    for (Index pack = 0; pack < pairs.packs(); ++pack) {
      const Mask active = pairs.x.active[pack], coupled = pairs.y.active[pack];
      if (none(active)) continue;
      conditionals.draw(pairs.x.points[pack], pairs.y.points[pack], pairs.random(pack), active,
                        coupled);
      pairs.x.invalidate(pack, active);
      pairs.y.invalidate(pack, coupled);
    }
  }
};

template <class Pair>
CoupledGibbs(Pair) -> CoupledGibbs<Pair>;

/// `couple_maximally` for one coordinate, which keeps its value in the lanes not `wanted`.
template <class Draw, class LogRatio>
void couple_coordinate(Real first, Real& second, Mask wanted, Random& random, Draw&& draw,
                       LogRatio&& log_ratio) {
  const Real before = second;
  Real coupled, trial;
  couple_maximally(
      {&first, 1}, {&coupled, 1}, {&trial, 1}, wanted, random,
      [&](Coordinates value) { value[0] = draw(); },
      [&](ConstCoordinates value) { return log_ratio(value[0]); });
  second = select(wanted, coupled, before);
}

/// A block of a Gaussian, by reflection; or if it is truncated, site by site and by rejection.
class GaussianPair {
 public:
  GaussianPair(const targets::Gaussian& target, const Block& block)
      : conditional_(target, block),
        reflection_(conditional_.shape()),
        centre_x_(conditional_.block().size(), Real(0.0)),
        centre_y_(centre_x_),
        second_(centre_x_) {}

  void draw(Coordinates x, Coordinates y, Random& random, Mask active, Mask coupled) {
    conditional_.draw(x, random, active, 0);
    if (none(coupled)) return;
    conditional_.for_each_mean(x, [&](Index k, Real mean) { centre_x_[k] = mean; });
    conditional_.for_each_mean(y, [&](Index k, Real mean) { centre_y_[k] = mean; });
    const Block& block = conditional_.block();
    if (conditional_.truncated()) {
      for (size_t k = 0; k < block.size(); ++k)
        couple_site(k, x[block[k]], y[block[k]], random, coupled);
      return;
    }
    reflection_.couple(centre_x_, centre_y_, first_.of(x, block), second_, random);
    for (size_t k = 0; k < block.size(); ++k)
      y[block[k]] = select(coupled, second_[k], y[block[k]]);
  }

 private:
  void couple_site(size_t k, Real first, Real& second, Random& random, Mask coupled) const {
    const Bound bound = conditional_.bound(k);
    const double sd = conditional_.shape().pivots()[k];
    const auto log_mass = [&](Real centre, Index lane) {
      return special::log_normal_mass((bound.low - lane_of(centre, lane)) / sd,
                                      (bound.high - lane_of(centre, lane)) / sd);
    };
    const Real p = centre_x_[k], q = centre_y_[k];
    Real offset(0.0);
    for_each_lane(coupled, [&](Index lane) {
      set_lane(offset, lane, log_mass(p, lane) - log_mass(q, lane));
    });
    couple_coordinate(
        first, second, coupled, random,
        [&] { return conditional_.draw_within(bound.index, q, sd, coupled, random); },
        [&](Real value) { return offset + (q - p) * (value - 0.5 * (p + q)) / (sd * sd); });
  }

  targets::Gaussian::Conditional conditional_;
  Reflection reflection_;
  BlockValues first_;
  std::vector<Real> centre_x_, centre_y_, second_;
};

/// A and then mu of a `HierarchicalNormal`, or either, each coupled maximally. Once both agree,
/// common random numbers make theta agree too.
struct TopLevelPair {
  targets::HierarchicalNormal target;
  bool draws_mu, draws_spread;

  void draw(Coordinates x, Coordinates y, Random& random, Mask active, Mask coupled) const {
    const Index mu = target.mu(), A = target.spread();
    target.draw_top(x, draws_mu, draws_spread, random, active);
    if (none(coupled)) return;
    const auto of_x = target.sums_of(x), of_y = target.sums_of(y);
    if (draws_spread) {
      const Real p = target.spread_scale(x, of_x, draws_mu),
                 q = target.spread_scale(y, of_y, draws_mu);
      const Real offset = target.spread_shape(draws_mu) * log(q / p);
      couple_coordinate(
          x[A], y[A], coupled, random,
          [&] { return target.draw_top(y, draws_mu, true, random, coupled), y[A]; },
          [&](Real value) { return offset - (q - p) / value; });
    }
    if (!draws_mu) return;
    const Real offset = 0.5 * log(x[A] / y[A]);
    couple_coordinate(
        x[mu], y[mu], coupled, random,
        [&] { return target.draw_top(y, true, false, random, coupled), y[mu]; },
        [&](Real value) {
          const Real from_x = square(value - of_x.mean) / x[A],
                     from_y = square(value - of_y.mean) / y[A];
          return offset + 0.5 * double(target.groups()) * (from_x - from_y);
        });
  }
};

}  // namespace hastings::theory
