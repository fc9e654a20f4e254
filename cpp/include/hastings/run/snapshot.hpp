#pragma once
#include "hastings/linear/matrix.hpp"

namespace hastings {

/// With the draws, all that a run needs to go on exactly as it would have.
struct Snapshot {
  /// At a moment between two steps, or empty before the first. Only the same build can read it.
  std::string state;
  Matrix positions;  ///< Of the chains at that moment, one in each column.
  Index covers = 0;  ///< The draws up to this step had been made by then.
};

/// A few points, one in each column, and their log densities. They identify a target.
struct Witnesses {
  Matrix points;
  Vector log_density;
};

}  // namespace hastings
