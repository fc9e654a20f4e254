#pragma once
#include "hastings/base/archive.hpp"
#include "hastings/linear/matrix.hpp"

namespace hastings {

/// Keeps a heavy-tailed proposal from jumping to absurd values, at which a user's function may
/// raise. A move may not take a coordinate more than `reach` past twice its distance from the
/// centre. The rule is the same both ways, so it keeps the balance, and a chain can still go
/// anywhere in a few moves. With no centre, everything is allowed.
struct JumpLimit {
  Vector centre, reach;

  /// False where y is not finite, too.
  template <class Coordinates, class Mask>
  Mask allows(Coordinates x, Coordinates y, Mask allowed) const {
    for (Index i = 0; i < centre.size(); ++i) {
      const auto from = abs(x[i] - centre[i]), to = abs(y[i] - centre[i]);
      allowed = allowed & (to <= reach[i] + 2.0 * from) & (from <= reach[i] + 2.0 * to);
    }
    return allowed;
  }

  void persist(Archive& archive) { archive(centre, reach); }
};

}  // namespace hastings
