#pragma once
#include "hastings/linear/lane_products.hpp"
#include "hastings/proposals/proposal.hpp"

namespace hastings {

/// The symmetric law of a random walk's steps. All but Student's t have unit variance.
struct Increments {
  enum Family { normal, uniform, student_t, bactrian };
  Family family = normal;
  double degrees = 5;  ///< Of the multivariate t.

  // Two humps at +-0.95 waste no steps on staying close (Yang and Rodriguez, 2013).
  static constexpr double hump = 0.95, hump_width = 0.31224989991991997,
                          root_twelve = 3.4641016151377544;

  /// The coordinates of one step.
  void draw(Coordinates z, Random& random) const {
    family == uniform ? random.fill_uniform(z) : random.fill_normal(z);
    if (family == uniform) {
      for (Real& value : z) value = root_twelve * (value - 0.5);
    } else if (family == student_t) {
      const Real spread = sqrt(0.5 * degrees / random.gamma(0.5 * degrees));
      for (Real& value : z) value *= spread;
    } else if (family == bactrian) {
      for (Real& value : z) value = with_random_sign(hump + hump_width * value, random.bits());
    }
  }

  /// Of one coordinate of a uniform or Bactrian step, up to a constant.
  Real log_density(Real z) const {
    if (family == uniform) return only(abs(z) > root_twelve / 2, -infinity);
    const Real near = (abs(z) - hump) / hump_width, far = (abs(z) + hump) / hump_width;
    return softplus(0.5 * (near * near - far * far)) - 0.5 * near * near;
  }
};

/// y = x + scale * shape * increments.
class RandomWalk {
 public:
  explicit RandomWalk(Shape shape, Increments increments = {}, Block integers = {})
      : shape(std::move(shape)), increments(increments), integers(std::move(integers)) {}

  Real propose(ConstCoordinates x, Coordinates y, Pack pack) {
    const double size = scale;
    if (shape.is_diagonal()) {
      const double* scales = shape.pivots().data();
      increments.draw(y, pack.random);
      for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] + y[i] * (size * scales[i]);
    } else {
      noise_.resize(x.size());
      increments.draw(noise_, pack.random);
      for_each_product(shape, noise_, [&](Index i, Real step) { y[i] = x[i] + size * step; });
    }
    for (const Index i : integers) {
      const Real blur = dither > 0 ? dither * (pack.random.uniform() - 0.5) : Real(0.0);
      y[i] = x[i] + nearbyint(y[i] - x[i] + blur);
    }
    return 0.0;
  }

  void describe(PlanEntry& entry) const {
    entry.kernel = "RandomWalk";
    entry.set("scale", scale * shape.standard_deviations());
  }

  Shape shape;
  double scale = 1;
  Increments increments;
  Block integers;  ///< The places in the block whose steps are rounded.
  /// The width of uniform noise added before rounding. Above 1, no integer can freeze.
  double dither = 0;

  void persist(Archive& archive) { archive(shape, scale, integers, dither); }

 private:
  std::vector<Real> noise_;
};

}  // namespace hastings
