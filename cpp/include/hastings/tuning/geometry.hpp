#pragma once
#include <optional>

#include "hastings/fit/student_fit.hpp"
#include "hastings/kernels/stages.hpp"
#include "hastings/optimise/peak.hpp"

namespace hastings {

/// `freely` may also take the logarithm of a coordinate that has stayed well above zero. Like a
/// discovered edge, that is a guess, so the kernel must also make moves that are not transformed.
enum class Retransform { never, within_bounds, freely };

/// The bijector of a block and a t law in its coordinates, refitted to pooled draws.
class Geometry {
 public:
  Geometry(const Space& space, const Block& block, const Peak& peak);

  Index dim() const { return std::ssize(block_); }

  /// About how many draws are worth learning from.
  Index cloud_size(const Epoch& epoch) const;

  /// The draws of the block to learn from, or nothing if too few of them differ.
  std::optional<Matrix> cloud(const Epoch& epoch) const;

  /// Looks for edges of the support that the draws come close to but nobody declared, and lets
  /// the bijector use them. The block must be the whole state. Tells whether it found any.
  bool discover_edges(const Matrix& cloud, const Epoch& epoch);

  /// The logarithm of the distance to its nearer edge, for each coordinate that may be a scale.
  Bijector logarithms(const Ellipsoid& untransformed) const;

  void refit(const Matrix& cloud, Retransform retransform);
  void choose_bijector(const Matrix& points, bool guess_signs);

  Geometry() = default;  ///< To be read into.
  void persist(Archive& archive) {
    archive(bijector, law, block_, own_space_.dim, own_space_.bounds);
  }

  Bijector bijector;
  StudentFit law;

 private:
  Block block_;
  Space own_space_;  ///< The block's bounds, with its coordinates numbered from 0.
};

}  // namespace hastings
