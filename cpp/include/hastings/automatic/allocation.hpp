#pragma once
#include "hastings/automatic/moves.hpp"

namespace hastings {

/// Shares the counted work among the moves.
///
/// Each move's squared jumps promise it some effective draws for its cost. Jumps are mostly made in
/// the bulk, and say nothing of the places where a move sticks. So the best move gets nearly all
/// the work only while the draws mix as well as was promised, and are not in doubt. Otherwise the
/// work is shared more evenly, since one move may be the only way into or out of such a place.
class Allocation {
 public:
  /// Of one step of each move, in operations. A move that cannot be made costs infinity.
  using Prices = ByMove<double>;

  /// What the draws say.
  struct Evidence {
    Vector variances;  ///< Of the coordinates whose jumps were measured.
    std::optional<double> ess_per_step;
    double stickiness = 1;  ///< How much the gaps in the law slow the moves that rely on it.
    double doubt = 0;  ///< The share of the steps that will be made only to look for missed mass.
  };

  explicit Allocation(const Prices& prices) { reprice(prices); }

  void update(const ByMove<MoveRecord>& records, const Prices& prices, const Evidence& evidence);
  void reprice(const Prices& prices);

  const ByMove<double>& probabilities() const { return probabilities_; }
  Move choose(double uniform) const;

  const ByMove<double>& shares() const { return shares_; }  ///< Of the work.
  double step_cost() const { return step_cost_; }

  /// The share of the promised effective draws that the chains gave, at most 1.
  double reliability() const { return reliability_; }

  Allocation() = default;  ///< To be read into.

 private:
  ByMove<double> probabilities_{}, shares_{}, yields_{};
  double step_cost_ = 0, reliability_ = 1, doubt_ = 0;
};

}  // namespace hastings
