#pragma once
#include "hastings/optimise/mode_search.hpp"

namespace hastings {

/// Remembers what the search for modes found, and notices a chain that stumbles on a heavier one.
class ModeWatch {
 public:
  /// Only chains that the search has `placed` can be started again.
  ModeWatch(Setup& setup, const ModeSearch& search, bool placed);

  void adapt(const Epoch& epoch);
  bool wants_restart() const { return restart_; }
  void describe(PlanEntry& entry) const;

  ModeWatch() = default;  ///< To be read into.

 private:
  Index isolated_, climbs_left_;
  double log_mass_, summit_;  ///< Of the heaviest peak known.
  bool restart_ = false;
};

}  // namespace hastings
