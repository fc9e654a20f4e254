#pragma once
#include "hastings/automatic/moves.hpp"

namespace hastings {

/// Shares the counted work among the moves.
///
/// Each move's squared jumps promise it some effective draws for its cost. Jumps are mostly made in
/// the bulk, and say nothing of the places where a move sticks. So the best move gets nearly all
/// the work only while the draws mix as well as was promised. The further they fall short, the more
/// evenly it is shared, since one move may be the only way into or out of such a place.
class Allocation {
 public:
  /// Of one step of each move, in operations. A move that cannot be made costs infinity.
  using Prices = ByMove<double>;

  explicit Allocation(const Prices& prices) { share_out(prices, {}); }

  /// `variances` are of the coordinates whose jumps were measured. `ess_per_step` is of one chain.
  void update(const ByMove<MoveRecord>& records, const Prices& prices, const Vector& variances,
              std::optional<double> ess_per_step, double doubt);

  const ByMove<double>& probabilities() const { return probabilities_; }
  Move choose(double uniform) const;

  double share_of_work(Move move) const { return shares_[move]; }
  double step_cost() const { return step_cost_; }

  /// The share of the promised effective draws that the chains gave, at most 1.
  double reliability() const { return reliability_; }

  Allocation() = default;  ///< To be read into.

 private:
  void share_out(const Prices& prices, const ByMove<double>& yields);

  ByMove<double> probabilities_{}, shares_{};
  double step_cost_ = 0, reliability_ = 1, doubt_ = 0;
};

}  // namespace hastings
