#pragma once
#include <optional>

#include "hastings/density/evaluate.hpp"
#include "hastings/fit/mixture_fit.hpp"
#include "hastings/random/xoshiro.hpp"

namespace hastings {

/// Looks for mass that a mixture misses, and adds components there. A point's gap is the logarithm
/// of target / mixture, less that of the median draw. Chains stick there for about exp(gap) steps.
///
/// It starts at the widest gaps among the draws, and among points that it draws from each component
/// (Raftery and Bao, 2010). A new component has the target's own curvature (Bornkamp, 2011), and
/// the next is tried a stride further on. So it follows a thin tail to its end, far beyond any
/// chain.
class GapSearch {
 public:
  static constexpr double tolerable_gap = 2.5;

  /// `log_density` is at the `draws`. It need not be normalised.
  GapSearch(std::vector<Component> mixture, const Matrix& draws, const Vector& log_density);

  /// Of the points seen so far, or 0 if none is worth closing.
  double widest_gap() const;

  /// The new components, with weights on the mixture's scale, for about `budget` evaluations.
  std::vector<Component> run(const Evaluate& evaluate, Index budget, ScalarRandom& random);

  Index evaluations() const { return evaluations_; }

 private:
  /// A point with a gap. Both its densities are logarithms, on the mixture's scale.
  struct Lead {
    Vector point;
    double height, mixture;

    double gap() const { return height - mixture; }
  };

  Vector heights(const Matrix& points);
  bool may_go_on() const;
  void note_leads(const Matrix& points, const Vector& heights);
  void try_draws(std::span<const Component> laws, Index each);
  void follow_tips();
  void follow(const Lead& lead);
  void stride_on(Vector behind, Ellipsoid last);
  std::optional<Component> on_crest(const Ellipsoid& frame, const Lead* lead);

  std::vector<Component> mixture_, added_;
  std::vector<Lead> leads_;
  double log_constant_;
  Index dim_, evaluations_ = 0, budget_ = 0;
  Evaluate evaluate_;
  ScalarRandom* random_ = nullptr;
};

}  // namespace hastings
