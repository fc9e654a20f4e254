#pragma once
#include <array>

#include "hastings/adaptation/surrogate.hpp"
#include "hastings/adaptation/survey.hpp"

namespace hastings {

/// The decisions of the default kernel, `Automatic`: its surrogate, its step, and how often it
/// makes each move.
class Pilot {
 public:
  enum Move { jump, walk, creep, plain, move_count };
  using Rates = std::array<Total, move_count>;

  /// A creep is this much shorter than a walk.
  static constexpr double creep_size = 0.15;

  Pilot(Setup& setup, const Block& block);

  const Surrogate& surrogate() const { return surrogate_; }
  double step() const { return step_; }
  Vector probabilities() const;
  Shape plain_shape() const;  ///< For a random walk in the user's own coordinates.
  Needs needs() const;
  void describe(PlanEntry& entry) const;

  /// `outside` is the share of jumps that left the support.
  void adapt(const Epoch& epoch, const Rates& accepted, const Total& outside);

 private:
  Pilot(Setup& setup, const Block& block, const Survey& survey);
  void tune(bool walked, const Epoch& epoch);
  bool found_better_mode(const Epoch& epoch);

  Surrogate surrogate_;
  Index isolated_modes_;
  bool whole_, may_move_, restart_ = false, improving_ = false;
  double log_mass_, summit_;  ///< Of the heaviest peak known.
  double step_, jump_share_ = 0.5;
  Rates recent_{{{0.3, 1}, {0.3, 1}, {0.85, 1}, {}}};
  Index next_edge_search_ = 0, climbs_left_ = 3;
};

}  // namespace hastings
