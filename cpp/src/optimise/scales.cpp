#include "optimise/scales.hpp"

#include "optimise/stencil.hpp"

namespace hastings {
namespace {

/// With these limits on one round's change, the rounds can grow a scale a million times.
constexpr Index rounds = 10;
constexpr double least_factor = 0.01, most_factor = 4;
/// Outside the support nothing says how far to shrink.
constexpr double outside_factor = 0.3;
/// One pack of gradients in each round, each this many scales from the start in every coordinate.
constexpr Index shakes = 8;
constexpr double shake = 0.5;

/// With the other coordinates where the first chain has them.
Objective section(const Setup& setup, const Block& block) {
  return {with_rest_held(setup.evaluate, setup.starts.col(0), block),
          usable_bijector(setup.space, block, setup.starts(block, Eigen::all)),
          with_rest_held(setup.differentiate, setup.starts.col(0), block)};
}

}  // namespace

Peak scales_by_differences(Setup& setup, const Block& block) {
  const Matrix starts = setup.starts(block, Eigen::all);
  Objective objective = section(setup, block);
  const Matrix u = objective.bijector.unconstrained(starts);
  const double height = setup.log_density[0] + objective.bijector.log_jacobian(starts.data());
  const Shape shape =
      first_stencil(objective, u.col(0), height).widths(objective, u.col(0), height);
  return {objective.bijector, {u.rowwise().mean(), shape}, 0.0};
}

// Each round shakes all coordinates at once, and rescales each by how its own slope responds.
Peak scales_by_gradients(Setup& setup, const Block& block) {
  Objective objective = section(setup, block);
  const Matrix unconstrained = objective.bijector.unconstrained(setup.starts(block, Eigen::all));
  const Vector u = unconstrained.col(0), slopes = objective.gradients(u);
  Eigen::ArrayXd scales = guessed_scales(u);
  for (Index round = 0; round < rounds; ++round) {
    const Matrix signs = Matrix::NullaryExpr(
        u.size(), shakes, [&] { return setup.random.uniform() < 0.5 ? -shake : shake; });
    const Matrix changes =
        objective.gradients((scales.matrix().asDiagonal() * signs).colwise() + u).colwise() -
        slopes;
    const Eigen::ArrayXd bends = scales / shake * changes.array().abs().rowwise().mean();
    scales *=
        bends.isFinite().select(bends.rsqrt().max(least_factor).min(most_factor), outside_factor);
  }
  return {objective.bijector, {unconstrained.rowwise().mean(), Shape::diagonal(scales)}, 0.0};
}

}  // namespace hastings
