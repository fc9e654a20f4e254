#pragma once
#include <memory>

#include "hastings/linear/lane_products.hpp"
#include "hastings/random/transforms.hpp"

namespace hastings::targets {

/// The posterior of the coefficients, under independent N(0, prior_sd^2) priors. Not normalised.
class LogisticRegression {
 public:
  /// `outcomes` holds 0 or 1 for each row of `design`.
  LogisticRegression(const RowMatrix& design, const Vector& outcomes, double prior_sd)
      : signed_design_(std::make_shared<const RowMatrix>(
            (2 * outcomes.array() - 1).matrix().asDiagonal() * design)),
        prior_sd_(prior_sd) {}

  // Each row adds min(m, 0) - log(1 + exp(-|m|)). The arguments of the logarithms lie in [1, 2],
  // so hundreds can be multiplied before one is taken.
  Real log_density(ConstCoordinates x) const {
    Real sum(0.0), factors(1.0);
    for (const Real& coefficient : x) sum -= 0.5 * square(coefficient / prior_sd_);
    for_each_row_product(*signed_design_, x, false, [&](Index row, Real margin) {
      sum += min(margin, Real(0.0));
      factors *= 1.0 + exp(-abs(margin));
      if (row % 512 == 511) sum -= log_positive(std::exchange(factors, Real(1.0)));
    });
    return sum - log_positive(factors);
  }

 private:
  std::shared_ptr<const RowMatrix> signed_design_;
  double prior_sd_;
};

}  // namespace hastings::targets
