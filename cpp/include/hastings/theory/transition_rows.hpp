#pragma once
#include "hastings/base/basics.hpp"

namespace hastings::theory {

/// A transition matrix in compressed rows, with ascending columns and no zero entries.
class TransitionRows {
 public:
  TransitionRows(std::vector<Index> starts, std::vector<int> columns, std::vector<double> masses);

  /// The state after x, by inversion. Sharing u is the monotone coupling: it keeps two chains in
  /// order if the rows are stochastically ordered.
  Index next(Index x, double u) const;

  /// The state after y, coupled maximally with the move from x to `moved`. If the two differ,
  /// they are independent draws from what the rows do not share.
  Index partner(Index x, Index y, Index moved, double u) const;

 private:
  double probability(Index from, Index to) const;

  std::vector<Index> starts_;
  std::vector<int> columns_;
  std::vector<double> masses_, cumulative_;
};

}  // namespace hastings::theory
