#pragma once
#include "hastings/adaptation/geometry.hpp"
#include "hastings/targets/student.hpp"

namespace hastings {

/// A law that imitates the target: one t law, joined by a mixture where skew, curvature or
/// several modes make the mixture predict new draws better.
class Surrogate {
 public:
  Surrogate(const Space& space, const Block& block, const std::vector<Peak>& peaks);

  const Geometry& geometry() const { return geometry_; }

  double degrees() const { return parts_.empty() ? geometry_.degrees : part_degrees(); }

  std::vector<Component> components() const;

  /// More components are tried only if `lacking`, since they cost time at every step.
  void refit(const Epoch& epoch, bool lacking);

 private:
  static constexpr double cover = 0.15;  // The single law stays in, to cover what the parts miss.
  static constexpr Index most_parts = 16, most_dimensions = 32;

  double part_degrees() const { return std::max(geometry_.degrees, 5.0); }

  /// Candidates are fitted to the older draws of each chain and judged on the newest.
  void fit_parts(const Matrix& points, const Epoch& epoch, bool grow);

  Geometry geometry_;
  std::vector<Component> parts_;
  Index splits_ = 0;
};

}  // namespace hastings
