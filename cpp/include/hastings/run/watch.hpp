#pragma once
#include "hastings/base/archive.hpp"
#include "hastings/base/space.hpp"
#include "hastings/linear/matrix.hpp"

namespace hastings {

/// How all chains alike sum up their draws, when some coordinates are not stored. See `Digest`.
struct Watch {
  Index steps = 0;                           ///< Since it began.
  Index look_spacing = 1, batch_length = 1;  ///< In steps.

  /// A draw x scores about log2(1 + |d| / scale), with the sign of d = x - centre. Any values give
  /// a valid diagnosis, which is the closer to that of ranks the better they fit.
  Vector centres, inverse_scales;

  /// The bounds of real coordinates. Close to one, the distance from it takes the place of the
  /// scale, so that a chain that lingers there shows.
  std::vector<Bound> edges;

  bool calibrated() const { return centres.size() > 0; }

  /// From the first draws, one in each column.
  void calibrate(const Matrix& draws, const Space& space);

  /// For this many more steps, and then a review that will ask for this effective size.
  void plan(Index more_steps, Index chains, double ess);

  void persist(Archive& archive) {
    archive(steps, look_spacing, batch_length, centres, inverse_scales, edges);
  }
};

}  // namespace hastings
