// The stopping rule.
#pragma once
#include "hastings/base/archive.hpp"
#include "hastings/base/space.hpp"
#include "hastings/diagnostics/digest.hpp"
#include "hastings/diagnostics/draws.hpp"

namespace hastings {

struct Criteria {
  double bulk, tail;  ///< Effective sample sizes.
};

/// What the draws of one quantity show.
struct Finding {
  enum Kind { fine, scarce, crowded, disagreeing, stuck, runaway };  // From best to worst.
  Index coordinate = -1;                                             ///< Or -1 for the log density.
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

/// What the same checks show of quantities that the caller derives from the draws.
struct DerivedDiagnosis {
  double shortfall = 0;
  std::vector<std::string> problems;
};

/// Reviews growing draws. Until they pass, it looks first at the quantities that failed last
/// time and then at the rest in stages, so a review that fails costs little however many there are.
class StoppingRule {
 public:
  /// At most `most_draws` evenly spaced draws are used, of at most `most_columns` columns.
  struct Effort {
    Index most_draws, most_columns, threads;
    bool stop_at_a_failure;
  };

  /// The findings, worst first. `columns` gives the coordinate in each column of `draws`.
  std::vector<Finding> review(const Draws& draws, const Block& columns, const Space& space,
                              Criteria criteria, Effort effort);

  void persist(Archive& archive) { archive(suspects_, width_); }

 private:
  /// Both ends, where a model's top-level values usually are, and an even sample between.
  static std::vector<Index> spread_over(Index count, Index most);

  std::vector<Index> suspects_;
  Index width_ = 0;  ///< Of the draws whose columns those are.
};

}  // namespace hastings
