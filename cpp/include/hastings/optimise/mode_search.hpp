#pragma once
#include "hastings/kernels/stages.hpp"
#include "hastings/optimise/peak.hpp"

namespace hastings {

/// What can be learned of a block before sampling. If the kernel may move the chains, they climb,
/// and start again in the bulk of the peak that each one leads to. Only a chain whose peak has a
/// negligible share of the mass goes to another. Otherwise, or if a gradient makes a climb needless
/// in many dimensions, only the scales are measured.
///
/// If the block is not the whole state, each chain climbs with its own values of the rest held, and
/// moves only if it was far below the top. The peaks are then those of one conditional, which say
/// nothing of the joint mass, so they serve only as proposals.
class ModeSearch {
 public:
  ModeSearch(Setup& setup, const Block& block);

  /// The heaviest comes first. All share one bijector, which uses declared bounds alone.
  const std::vector<Peak>& peaks() const { return peaks_; }

  /// How many peaks are cut off from the heaviest by a valley that no local move would cross.
  Index isolated() const { return isolated_; }

 private:
  std::vector<Peak> peaks_;
  Index isolated_ = 0;
};

}  // namespace hastings
