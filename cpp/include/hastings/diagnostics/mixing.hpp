#pragma once
#include "hastings/diagnostics/trace.hpp"

namespace hastings {

/// Fewer draws per chain than this cannot be diagnosed.
inline constexpr Index fewest_draws = 4;

/// How well the chains mix on one quantity, by rank-normalised split statistics.
struct Mixing {
  double rhat = not_a_number;  ///< The larger of those for location and for spread.
  double ess_bulk = not_a_number;
  double ess_tail = not_a_number;  ///< The smaller of those at the 5% and 95% quantiles.
  double ess_spread = infinity;    ///< Of the distance from the median, if that sets a high R-hat.
  double largest_offset = 0;       ///< Of a chain's mean normal score.
  Index frozen_chains = 0;         ///< Those that hold one value throughout.
  double lowest = not_a_number;
  double highest = not_a_number;

  bool constant() const { return lowest == highest; }
};

/// Blom's normal scores for every trace of one size. Tied values share their mean rank, so the
/// table goes in half ranks.
using NormalScores = std::vector<double>;

NormalScores scores_for(Index chains, Index draws);

Mixing diagnose(const Trace& trace, const NormalScores& scores);

Mixing diagnose(const Trace& trace);

}  // namespace hastings
