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
  Index longest_excursion = 0;     ///< The most draws in a row beyond one of those quantiles.
  Index frozen_chains = 0;         ///< Those that hold one value throughout.
  double lowest = not_a_number;
  double highest = not_a_number;

  bool constant() const { return lowest == highest; }
};

/// Binned ranks cost a fraction of exact ones. Among n draws they change the bulk's effective size
/// by under 1 part in sqrt(n), as a rule, and the tails' by a few times that.
enum class Ranks { exact, binned };

Mixing diagnose(const Trace& trace, Ranks ranks = Ranks::exact);

}  // namespace hastings
