#pragma once
#include <optional>

#include "hastings/kernels/stages.hpp"
#include "hastings/optimise/peak.hpp"

namespace hastings {

class Terrain;

/// What can be learned of a block before sampling. If the kernel may move the chains, they climb,
/// and start again in the bulk of the peak that each one leads to. Only a chain whose peak has a
/// negligible share of the mass goes to another. Otherwise, or if a gradient makes a climb needless
/// in many dimensions, only the scales are measured.
class Survey {
 public:
  Survey(Setup& setup, const Block& block);

  /// The heaviest comes first. All share one bijector, which uses declared bounds alone.
  const std::vector<Peak>& peaks() const { return peaks_; }

  /// How many peaks are cut off from the heaviest by a valley that no local move would cross.
  Index isolated() const { return isolated_; }

 private:
  static constexpr Index most_climbs = 24, most_scouts = 200;
  static constexpr double negligible = 20, impassable = 40;  // In nats.

  /// The block's terrain, with the other coordinates where the first chain has them.
  Terrain section();

  void measure();

  /// The scales from a fixed number of gradients, where one evaluation per axis would be too many.
  void sound();

  /// How far the log density dips on the straight way between two points. The samples crowd
  /// towards both ends, so that a narrow peak at either is not missed. If the way should be
  /// `uphill`, a clear descent counts too.
  double valley(const Vector& from, const Vector& to, bool uphill = false);

  std::optional<Index> peak_above(const Vector& x);

  /// The peak of each chain, if it has one.
  std::vector<std::optional<Index>> explore();

  /// Climbs from a few points that are further out than the starts, until `deadline` evaluations.
  void scout(const Terrain& terrain, Index deadline);

  /// The number of the peak that a point leads to.
  Index climb_from(const Terrain& terrain, const Vector& start);

  Vector evaluate(const Matrix& points);

  /// Adds a peak unless it is known, and returns its number.
  Index record(const Peak& peak);

  void relocate(const std::vector<std::optional<Index>>& homes);

  /// Whether a start is in a wide, low region of real mass, which no valley need part from a peak.
  bool holds_its_own(Index chain, double threshold);

  /// Starts chains from the peak's Gaussian, drawn in closer wherever that fits badly.
  void place(Block chains, const Peak& peak);

  Setup& setup_;
  Block block_;
  std::vector<Peak> peaks_;
  Index isolated_ = 0;
  Index evaluations_ = 0;
};

}  // namespace hastings
