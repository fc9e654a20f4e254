#pragma once
#include "hastings/base/space.hpp"
#include "hastings/targets/student.hpp"

namespace hastings {

/// Draws to fit a law to.
struct Sample {
  Matrix points;       ///< One in each column, chain after chain.
  Vector log_density;  ///< Of the target at each, or empty if that is not known.
  Block unseen;        ///< The columns that no earlier fit has used.
};

/// A mixture of t laws that grows wherever it falls short of the target.
///
/// The first component is the caller's, and only its weight is learned. The others start at the
/// draws that the mixture covers worst (Raftery and Bao, 2010), and follow their draws by
/// expectation-maximisation. Weights are learned from unseen draws alone, so a component that has
/// only memorised its own dies out.
class MixtureFit {
 public:
  static constexpr Index most_components = 48;

  /// `seeds` is the most components to add.
  void update(const Sample& sample, Index seeds);

  /// The operations that `update` takes for each point.
  double update_cost() const;

  Index size() const { return std::ssize(components); }

  void persist(Archive& archive) { archive(components); }

  std::vector<Component> components;  ///< Their weights sum to 1.

 private:
  void reweigh(const Matrix& points);
  void refit(const Matrix& points);
  void seed(const Sample& sample, Index count);
};

/// At each point, the log density of a mixture.
Vector log_density_of(const std::vector<Component>& components, const Matrix& points);

}  // namespace hastings
