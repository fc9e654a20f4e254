#pragma once
#include "hastings/theory/lagged.hpp"
#include "hastings/theory/transition_rows.hpp"

namespace hastings::theory {

/// Couples any finite kernel through the rows of its matrix. The state is one coordinate, the
/// number of a row.
struct CoupledMatrix {
  std::shared_ptr<const TransitionRows> rows;
  bool monotone = false;

  template <class Target>
  void operator()(Pairs& pairs, Density<Target>&) const {
    for (Index pack = 0; pack < pairs.packs(); ++pack) {
      if (none(pairs.x.active[pack])) continue;
      Real &x = pairs.x.points[pack][0], &y = pairs.y.points[pack][0];
      const Real u = pairs.random(pack).uniform(), v = pairs.random(pack).uniform();
      for_each_lane(pairs.x.active[pack] ^ pairs.y.active[pack], [&](Index lane) {
        set_lane(x, lane, double(rows->next(Index(lane_of(x, lane)), lane_of(u, lane))));
      });
      for_each_lane(pairs.y.active[pack], [&](Index lane) {
        const Index from_x = Index(lane_of(x, lane)), from_y = Index(lane_of(y, lane));
        const Index to_x = rows->next(from_x, lane_of(u, lane));
        const Index to_y = monotone ? rows->next(from_y, lane_of(u, lane))
                                    : rows->partner(from_x, from_y, to_x, lane_of(v, lane));
        set_lane(x, lane, double(to_x));
        set_lane(y, lane, double(to_y));
      });
    }
  }
};

}  // namespace hastings::theory
