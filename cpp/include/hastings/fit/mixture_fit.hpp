#pragma once
#include "hastings/base/space.hpp"
#include "hastings/targets/student.hpp"

namespace hastings {

/// A mixture of t laws whose components follow their draws, by expectation-maximisation.
///
/// The first component is the caller's, and only its weight is learned. Weights are learned from
/// draws that no fit has seen, so a component that has only memorised its own dies out.
class MixtureFit {
 public:
  static constexpr Index most_components = 96;

  /// The `points` come chain after chain. No earlier fit has used the columns `unseen`.
  void update(const Matrix& points, const Block& unseen);

  /// The lightest components make way, if there are too many.
  void add(const std::vector<Component>& more);

  /// The operations that `update` takes for each point.
  double update_cost() const;

  Index size() const { return std::ssize(components); }

  void persist(Archive& archive) { archive(components); }

  std::vector<Component> components;  ///< Their weights sum to 1.

 private:
  void reweigh(const Matrix& points);
  void refit(const Matrix& points);
};

/// At each point, the log density of a mixture.
Vector log_density_of(const std::vector<Component>& components, const Matrix& points);

}  // namespace hastings
