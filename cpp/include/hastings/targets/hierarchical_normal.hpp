#pragma once
#include <memory>

#include "hastings/base/space.hpp"
#include "hastings/random/random.hpp"

namespace hastings::targets {

/// The James-Stein model: y[i] ~ N(theta[i], variance), theta[i] ~ N(mu, A), mu flat, and a prior
/// density A^(-a-1) exp(-b/A). The state is theta, then mu, then A. Not normalised.
///
/// Its blocked sampler (Rosenthal, 1996) is a fixed scan of the conditionals of {mu, A} and theta.
class HierarchicalNormal {
 public:
  HierarchicalNormal(std::vector<double> y, double variance, double a, double b)
      : y_(std::make_shared<const std::vector<double>>(std::move(y))),
        variance_(variance),
        a_(a),
        b_(b) {}

  Index groups() const { return std::ssize(*y_); }
  Index mu() const { return groups(); }
  Index spread() const { return groups() + 1; }  ///< The index of A.

  Real log_density(ConstCoordinates x) const {
    const double* y = y_->data();
    const Real centre = x[mu()];
    Real misfit(0.0), scatter(0.0);
    for (Index i = 0, count = groups(); i < count; ++i) {
      misfit += square(x[i] - y[i]);
      scatter += square(x[i] - centre);
    }
    return -0.5 * misfit / variance_ + top_level(x[spread()], scatter);
  }

  Real log_density(ConstCoordinates x, Coordinates gradient) const {
    const Real precision = 1.0 / x[spread()];
    Real pull(0.0), scatter(0.0);
    for (Index i = 0; i < groups(); ++i) {
      const Real offset = x[i] - x[mu()];
      gradient[i] = ((*y_)[i] - x[i]) / variance_ - offset * precision;
      pull += offset;
      scatter += offset * offset;
    }
    gradient[mu()] = pull * precision;
    gradient[spread()] = precision * (scale_for(scatter) * precision - (marginal_shape() + 1.5));
    return log_density(x);
  }

  double cost() const { return 30 + 6 * double(groups()); }

  Real change(ConstCoordinates x, Index i, Real value) const {
    const Real centre = x[mu()], A = x[spread()];
    if (i < groups()) {
      const Real middle = 0.5 * (value + x[i]);
      return (x[i] - value) * ((middle - (*y_)[i]) / variance_ + (middle - centre) / A);
    }
    const Sums sums = sums_of(x);
    return top_level(i == mu() ? A : value, scatter_about(i == mu() ? value : centre, sums)) -
           top_level(A, scatter_about(centre, sums));
  }

  /// What the top level needs of theta.
  struct Sums {
    Real mean, scatter;
  };

  Sums sums_of(ConstCoordinates x) const {
    const Real origin = x[0];
    Real sum(0.0), squares(0.0);
    for (const Real& theta : x.first(groups())) {
      sum += theta - origin;
      squares += square(theta - origin);
    }
    const Real offset = sum / double(groups());
    return {origin + offset, max(squares - sum * offset, Real(0.0))};
  }

  /// A given theta alone is inverse gamma with this shape and scale.
  double marginal_shape() const { return a_ + 0.5 * double(groups() - 1); }
  Real scale_for(Real scatter) const { return b_ + 0.5 * scatter; }

  /// The same given mu too, unless `marginal`.
  double spread_shape(bool marginal) const { return marginal_shape() + (marginal ? 0 : 0.5); }
  Real spread_scale(ConstCoordinates x, const Sums& sums, bool marginal) const {
    return scale_for(marginal ? sums.scatter : scatter_about(x[mu()], sums));
  }

  /// Draws `sites` of theta given mu and A.
  void draw_theta(Coordinates x, const Block& sites, Random& random, Mask active) const {
    const double* y = y_->data();
    const Real kept = x[spread()] / (variance_ + x[spread()]);
    const Real base = (1.0 - kept) * x[mu()], sd = sqrt(variance_ * kept);
    for (const Index i : sites)
      x[i] = select(active, base + kept * y[i] + sd * random.normal(), x[i]);
  }

  /// Draws A, then mu, or either. With both, mu is integrated out of the first draw, which is why
  /// nothing may come between the two.
  void draw_top(Coordinates x, bool draws_mu, bool draws_spread, Random& random,
                Mask active) const {
    const Sums sums = sums_of(x);
    if (draws_spread) {
      const Real drawn = spread_scale(x, sums, draws_mu) / random.gamma(spread_shape(draws_mu));
      x[spread()] = select(active, drawn, x[spread()]);
    }
    if (!draws_mu) return;
    x[mu()] =
        select(active, sums.mean + sqrt(x[spread()] / double(groups())) * random.normal(), x[mu()]);
  }

  class Conditional;

 private:
  Real scatter_about(Real centre, const Sums& sums) const {
    return sums.scatter + double(groups()) * square(sums.mean - centre);
  }

  Real top_level(Real A, Real scatter) const {
    return select(A > 0.0, -(marginal_shape() + 1.5) * log(A) - scale_for(scatter) / A,
                  Real(-infinity));
  }

  std::shared_ptr<const std::vector<double>> y_;
  double variance_, a_, b_;
};

/// Draws any part of theta, or mu, or A, or those two, given the rest.
class HierarchicalNormal::Conditional {
 public:
  Conditional(HierarchicalNormal target, const Block& block)
      : target_(std::move(target)),
        block_(std::make_shared<const Block>(block)),
        mu_(std::ranges::count(block, target_.mu())),
        spread_(std::ranges::count(block, target_.spread())) {
    if (block.empty() || ((mu_ || spread_) && std::ssize(block) > mu_ + spread_)) {
      throw std::invalid_argument(
          "on mixes theta with mu or A, and those have no exact joint draw. Use a scan of "
          "Gibbs(on=['A', 'mu']) and Gibbs(on='theta').");
    }
  }

  void draw(Coordinates x, Random& random, Mask active, Index) const {
    if (mu_ || spread_) return target_.draw_top(x, mu_, spread_, random, active);
    target_.draw_theta(x, *block_, random, active);
  }

 private:
  HierarchicalNormal target_;
  std::shared_ptr<const Block> block_;
  bool mu_, spread_;
};

}  // namespace hastings::targets
