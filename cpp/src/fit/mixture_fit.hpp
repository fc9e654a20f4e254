#pragma once
#include "hastings/targets/student.hpp"

namespace hastings {

/// A mixture of t laws, fitted by expectation-maximisation to points that are roughly whitened.
class MixtureFit {
 public:
  /// How much each component accounts for each point: a row for each point.
  struct Assignment {
    Eigen::ArrayXXd distances, shares;
    Eigen::ArrayXd log_density;
  };

  MixtureFit(std::vector<Component> components, double degrees)
      : components(std::move(components)), degrees_(degrees) {}

  Index size() const { return std::ssize(components); }
  Assignment assign(const Matrix& points) const;

  /// The mean log density of the points, up to a constant.
  double score(const Matrix& points) const { return assign(points).log_density.mean(); }

  /// `ess` is the effective number of points. A component with few borrows the others' shape.
  void maximise(const Matrix& points, const Assignment& assignment, double ess);

  void improve(const Matrix& points, double ess, int iterations) {
    while (iterations-- > 0) maximise(points, assign(points), ess);
  }

  /// Each component cut in two across its most lopsided direction (`way` 0), or across its most
  /// long-tailed or two-humped one (1 and 2).
  MixtureFit split(const Matrix& points, Index way) const;

  std::vector<Component> components;

 private:
  double degrees_;
};

}  // namespace hastings
