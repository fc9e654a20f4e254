// Whether the draws of one quantity are enough.
#pragma once
#include "hastings/base/space.hpp"
#include "hastings/diagnostics/digest.hpp"

namespace hastings {

struct Criteria {
  double bulk, tail;   ///< Effective sample sizes.
  double rhat = 1.01;  ///< What users and their tools accept (Vehtari et al., 2021).
  /// An excursion into a tail may last this many draws, or this share of all draws.
  double brief_excursion = infinity, excursion_share = 0;
};

/// What the draws of one quantity show.
struct Finding {
  enum Kind {
    fine,
    scarce,
    uneven,
    lingering,
    crowded,
    disagreeing,
    stuck,
    runaway
  };  // From best to worst.
  Index coordinate = -1;  ///< Or -1 for the log density.
  Kind kind = fine;
  double shortfall = 0;  ///< About how many times more draws it needs. At most 1 if fine.
  Mixing mixing;
};

/// The R-hat that `chains` stationary chains with this total effective size stay under, for all
/// of `quantities` at once, 99 times in 100. R-hat^2 - 1 is about chains / ess times a mean
/// square, so no fixed threshold suits every number of chains.
double rhat_limit(Index chains, double ess, Index quantities);

/// Judges the draws of one quantity. The log density and its like have only to agree.
Finding examine(const Trace& trace, const Space& space, Index coordinate, Criteria criteria,
                Index quantities);

/// Judges a coordinate whose draws are not held, by the same checks.
Finding examine(const Digest& digest, const Space& space, Index coordinate, Criteria criteria,
                Index quantities);

/// Judges a function of the state, which may well be constant. `number` stands for its coordinate.
Finding examine_derived(const Trace& trace, Index number, Criteria criteria, Index quantities);

/// Chains that never differed have not shown that they agree. Of chains whose integers all started
/// at one state, this tells whether none left it. One such integer is let pass if the start was
/// `dispersed`, which tried its neighbours, or if it is not the whole state.
bool integers_never_moved(const std::vector<Finding>& findings, const Space& space, bool dispersed);

}  // namespace hastings
