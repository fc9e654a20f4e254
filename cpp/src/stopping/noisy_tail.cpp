#include "hastings/stopping/noisy_tail.hpp"

namespace hastings {
namespace {

/// The share of the draws beyond those that are tried. Less mass than that would not be missed.
constexpr double tail = 0.003;
/// They are moved this many times as far out, to the other side of any such edge.
constexpr double beyond = 1.15;
/// A standard deviation of the log density at which a chain would wait for some 10,000 proposals.
constexpr double loudest_noise = 2.5;
/// Two values that are closer than this are not worth the repeats.
constexpr double quiet = 0.1;
constexpr Index repeats = 24, most_coordinates = 32, most_draws = 4000;

}  // namespace

std::optional<Index> find_noisy_tail(const Draws& draws, const Space& space,
                                     const Evaluate& evaluate) {
  const Index dim = draws.width();
  const Matrix cloud =
      draws.cloud(Space{dim}.listed({}), std::min(most_draws, 64 + 1'000'000 / dim));
  Block coordinates, tried;
  for (Index i = 0; i < dim; i += divide_up(dim, most_coordinates)) {
    for (const double level : {tail, 1 - tail}) {
      coordinates.push_back(i);
      tried.push_back(where(cloud.row(i).array() == quantile_of(cloud.row(i), level))[0]);
    }
  }
  const Vector centre = mean_of(cloud);
  Matrix points = (beyond * (cloud(Eigen::all, tried).colwise() - centre)).colwise() + centre;
  for (Index i = 0; i < dim; ++i) {
    // A function may well fail where a scale is negative, which no chain has asked of it.
    const double sign = (cloud.row(i).minCoeff() > 0) - (cloud.row(i).maxCoeff() < 0);
    for (Index k = 0; k < points.cols(); ++k) {
      if (space.is_integer(i) || (sign != 0 && sign * points(i, k) <= 0))
        points(i, k) = cloud(i, tried[k]);
    }
  }
  const Vector changes = evaluate(points) - evaluate(points);
  for (const Index k : where(changes.array().abs() > quiet)) {
    const Vector values = evaluate(points.col(k).replicate(1, repeats));
    const Eigen::ArrayXd finite = values(where(values.array().isFinite()));
    if ((finite - finite.sum() / double(finite.size())).square().sum() >
        square(loudest_noise) * double(repeats))
      return coordinates[k];
  }
  return std::nullopt;
}

}  // namespace hastings
