#pragma once
#include "hastings/density/evaluate.hpp"
#include "hastings/fit/mixture_fit.hpp"
#include "hastings/random/xoshiro.hpp"

namespace hastings {

/// Looks for mass that a mixture misses, and adds components there. A point's gap is the logarithm
/// of target / mixture, less that of the median draw.
///
/// It starts at the draws with the widest gaps. Each new component has the target's own curvature,
/// and points drawn from it show where the next is wanted (Raftery and Bao, 2010; Bornkamp, 2011).
/// So it follows a thin tail to its end, far beyond where any chain has been.
class GapSearch {
 public:
  /// Above this gap, in nats, chains stick.
  static constexpr double tolerable_gap = 2.5;

  /// `log_density` is at the `draws`. It need not be normalised.
  GapSearch(std::vector<Component> mixture, const Matrix& draws, const Vector& log_density);

  double widest_gap() const;

  /// The new components, with weights on the mixture's scale, for about this many evaluations.
  std::vector<Component> run(const Evaluate& evaluate, Index evaluations, ScalarRandom& random);

 private:
  void consider(const Matrix& points, const Vector& log_density);
  Ellipsoid local_shape(const Ellipsoid& frame, const Evaluate& evaluate) const;

  std::vector<Component> mixture_;
  Matrix points_;
  Vector log_density_, log_mixture_;  ///< The first is on the mixture's scale.
  double log_constant_ = 0;
};

}  // namespace hastings
