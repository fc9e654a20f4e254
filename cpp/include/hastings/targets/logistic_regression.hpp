#pragma once
#include <memory>

#include "hastings/linear/column_products.hpp"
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

  Real log_density(ConstCoordinates x) const {
    return sum_rows(x, [](Index, Real, Real) {});
  }

  Real log_density(ConstCoordinates x, Coordinates gradient) const {
    constexpr Index tile = 64;  // Rows, which are used twice while they are in the cache.
    std::array<Real, tile> misses;
    for (size_t i = 0; i < x.size(); ++i) gradient[i] = x[i] * (-1 / square(prior_sd_));
    return sum_rows(x, [&](Index row, Real margin, Real odds) {
      const Index place = row % tile;
      misses[place] = select(margin > 0.0, odds, Real(1.0)) / (1.0 + odds);
      if (place + 1 < tile && row + 1 < signed_design_->rows()) return;
      add_transposed_product(*signed_design_, std::span(misses).first(place + 1), gradient,
                             Filled::all, row - place);
    });
  }

  double cost() const { return double(signed_design_->rows() * (signed_design_->cols() + 25)); }
  double gradient_cost() const { return 1.7; }

 private:
  // Each row adds min(m, 0) - log(1 + exp(-|m|)). The arguments of the logarithms lie in [1, 2],
  // so hundreds can be multiplied before one is taken.
  template <class Visit>
  Real sum_rows(ConstCoordinates x, Visit&& visit) const {
    Real sum(0.0), factors(1.0);
    for (const Real& coefficient : x) sum -= 0.5 * square(coefficient / prior_sd_);
    for_each_row_product(*signed_design_, x, false, [&](Index row, Real margin) {
      const Real odds = exp(-abs(margin));
      sum += min(margin, Real(0.0));
      factors *= 1.0 + odds;
      if (row % 512 == 511) sum -= log_positive(std::exchange(factors, Real(1.0)));
      visit(row, margin, odds);
    });
    return sum - log_positive(factors);
  }

  std::shared_ptr<const RowMatrix> signed_design_;
  double prior_sd_;
};

}  // namespace hastings::targets
