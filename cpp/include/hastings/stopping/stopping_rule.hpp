#pragma once
#include "hastings/base/archive.hpp"
#include "hastings/diagnostics/draws.hpp"
#include "hastings/stopping/checks.hpp"

namespace hastings {

/// What the same checks show of quantities that the caller derives from the draws.
struct DerivedDiagnosis {
  double shortfall = 0;
  std::vector<std::string> problems;
};

/// What all the draws show.
struct Review {
  std::vector<Finding> findings;  ///< Worst first.
  double shortfall = 0;           ///< The largest, of derived quantities too.
  double ess = 0;                 ///< The least in the bulk of any coordinate.
  std::vector<std::string> derived_problems;

  bool passed() const { return shortfall <= 1; }
  Finding::Kind worst() const { return findings.empty() ? Finding::fine : findings[0].kind; }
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
