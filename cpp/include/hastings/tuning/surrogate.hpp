#pragma once
#include "hastings/proposals/fence.hpp"
#include "hastings/targets/student.hpp"
#include "hastings/transforms/bends.hpp"
#include "hastings/tuning/geometry.hpp"

namespace hastings {

/// A law that imitates the target. It is a t law in unconstrained coordinates; bends and a mixture
/// join it where they predict each chain's newest draws better from its older ones.
class Surrogate {
 public:
  struct Effort {
    bool refine = false;  ///< Try more bends and components, which cost time at every step.
    Retransform retransform = Retransform::within_bounds;
    bool find_edges = false;  ///< See `Geometry::discover_edges`.
  };

  /// In more than this many it gets no bends or new parts.
  static constexpr Index most_dimensions = 64;

  Surrogate(const Space& space, const Block& block, const std::vector<Peak>& peaks);

  const Geometry& geometry() const { return geometry_; }
  const Bends& bends() const { return bends_; }
  const Fence& fence() const { return fence_; }
  bool has_parts() const { return !parts_.empty(); }
  bool plain() const { return bends_.empty() && parts_.empty(); }

  /// The mixture, in the coordinates that the bijector and then the bends lead to.
  std::vector<Component> components() const;
  double degrees() const;

  /// Wide laws in unconstrained coordinates, with no bends. They reach what the fit has cut off,
  /// and modes that the chains have lately missed. Empty if the fit is one t law, for one peak.
  const std::vector<Component>& envelope() const { return envelope_; }

  void refit(const Epoch& epoch, Effort effort);

  /// Finds undeclared edges and transforms them away, without fitting the law.
  void transform_edges(const Epoch& epoch);

  Surrogate() = default;  ///< To be read into.
  void persist(Archive& archive) {
    archive(geometry_, fence_, bends_, straightened_, modes_, envelope_, parts_, splits_);
  }

 private:
  struct Trial;
  const StudentFit& whole() const { return straightened_ ? *straightened_ : geometry_.law; }
  Matrix straightened(const Matrix& cloud) const;
  void fit_bends(const Matrix& cloud, const Trial& trial, bool refine);
  void fit_fence(const Vector& low, const Vector& high);
  void fit_envelope(const Matrix& cloud);
  void fit_parts(const Matrix& cloud, const Trial& trial, bool refine);

  Geometry geometry_;
  Fence fence_;
  Bends bends_;
  std::optional<StudentFit> straightened_;  ///< The single law, if there are bends.
  std::vector<Peak> modes_;                 ///< If the survey found several.
  std::vector<Component> envelope_;
  std::vector<Component> parts_;
  Index splits_ = 0;
};

}  // namespace hastings
