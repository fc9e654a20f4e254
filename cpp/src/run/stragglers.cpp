#include "run/stragglers.hpp"

#include <numbers>

#include "hastings/optimise/peak.hpp"
#include "optimise/stencil.hpp"

namespace hastings {
namespace {

/// No chain is judged before it has had this long to arrive, or on fewer draws than this.
constexpr Index fewest_steps = 100, fewest_draws = 20;
/// A chain is still arriving if this many times its latest rise would close the gap.
constexpr double rises_awaited = 4;
/// The share of chains that are each alone at their level estimates the chance that one more would
/// find somewhere new (Good, 1953). Above this, a lone leader's region may well not be the highest,
/// and the run should stay flagged.
constexpr double most_alone = 1.0 / 8;
/// The axes are turned to the principal ones this often, since each turn shows only so much.
constexpr Index turns = 3;
/// About the evaluations that it takes to fit the length of one axis.
constexpr Index evaluations_per_axis = 6;
/// Measuring a region may cost this many evaluations for each step that its chain has taken.
constexpr Index evaluations_per_step = 4;
/// Draws show their correlations only if there are this many for each coordinate.
constexpr Index draws_per_coordinate = 2;
/// A correlation matrix has no eigenvalue that can be trusted below this.
constexpr double least_eigenvalue = 1e-14;

/// The log densities of one chain.
struct Level {
  double mean, highest;  ///< In the later half of the draws.
  double rise;           ///< Of the mean, since the earlier half.
};

Level level_of(const Draws& draws, Index chain) {
  const Index half = draws.size() / 2;
  const auto heights =
      Vector::NullaryExpr(draws.size(), [&](Index draw) { return draws.log_density(chain, draw); });
  const double mean = heights.tail(half).mean();
  return {mean, heights.tail(half).maxCoeff(), mean - heights.head(half).mean()};
}

/// The entropy, less a constant, of a normal law with the covariance of these points. No other law
/// with that covariance has more.
double log_spread(const Matrix& points) {
  if (points.rows() == 0) return 0;
  const Matrix centred = (points.colwise() - mean_of(points)) / std::sqrt(double(points.cols()));
  const Vector scales = centred.rowwise().norm().cwiseMax(std::numeric_limits<double>::min());
  const double apart = scales.array().log().sum();
  if (points.cols() < draws_per_coordinate * points.rows() || !std::isfinite(apart)) return apart;
  const Spectrum correlation(gram(scales.cwiseInverse().asDiagonal() * centred));
  return apart + correlation.values.array().max(least_eigenvalue).log().sum() / 2;
}

/// Where one chain has lately been. Its masses are logarithms, less a constant that all share.
class Region {
 public:
  Region(const Draws& draws, Index chain, double mean_log_density, const Space& space)
      : states_(space.dim, draws.size() / 2), mean_log_density_(mean_log_density) {
    for (Index j = 0; j < states_.cols(); ++j)
      states_.col(j) = Vector::Map(draws.row(chain, draws.size() - 1 - j), space.dim);
    for (Index i = 0; i < space.dim; ++i) (space.is_integer(i) ? integers_ : reals_).push_back(i);
    bijector_ = usable_bijector(space, reals_, states_(reals_, Eigen::all));
  }

  /// Of the reals alone, as is the next.
  double mass_by_draws() const {
    Matrix points = states_(reals_, Eigen::all);
    double jacobians = 0;
    for (auto x : points.colwise()) jacobians += bijector_.unconstrain(x.data());
    return mean_log_density_ + jacobians / double(points.cols()) + log_spread(points);
  }

  /// Around the latest state.
  double mass_by_differences(const Evaluate& evaluate) const {
    if (reals_.empty()) return mean_log_density_;
    const Vector state = states_.col(0), u = bijector_.unconstrained(Vector(state(reals_)));
    Objective objective(with_rest_held(evaluate, state, reals_), bijector_);
    const double height = objective.height(u);
    Stencil stencil = first_stencil(objective, u, height);
    for (Index turn = 0; turn < turns && u.size() <= dense_limit; ++turn) {
      stencil.fit(objective, u, height);
      stencil.rotate(Spectrum(stencil.curvature(objective, u, height)).vectors);
    }
    return height + stencil.widths(objective, u, height).log_determinant();
  }

  /// About the most entropy that integers with these variances can have, and 0 if they are fixed.
  double entropy_of_integers() const {
    const Matrix values = states_(integers_, Eigen::all);
    const Vector variances = (values.colwise() - mean_of(values)).cwiseAbs2().rowwise().mean();
    return (2 * std::numbers::pi * std::numbers::e * variances.array()).log1p().sum() / 2;
  }

 private:
  Matrix states_;  ///< The latest comes first.
  double mean_log_density_;
  Block reals_, integers_;
  Bijector bijector_;
};

Index cost_of_differences(const Space& space) {
  const Index reals = space.dim - std::ranges::count(space.integer, true);
  const Index axes = evaluations_per_axis * reals;
  return axes + (reals > dense_limit ? 0 : turns * (axes + reals * reals / 2));
}

}  // namespace

std::vector<Straggler> find_stragglers(const Draws& draws, Index steps, const Space& space,
                                       const Evaluate& evaluate) {
  if (draws.size() < fewest_draws || steps < fewest_steps ||
      evaluations_per_step * steps < cost_of_differences(space))
    return {};
  const Block chains = Space{draws.chains()}.listed({});
  std::vector<Level> levels;
  for (const Index chain : chains) levels.push_back(level_of(draws, chain));
  const Index leader = std::ranges::max(chains, {}, [&](Index c) { return levels[c].mean; });
  // Within one mode the log densities of two draws differ by about the root of the dimension.
  const double margin = negligible_nats + std::sqrt(double(space.dim)), top = levels[leader].mean;

  Block donors, suspects;
  for (const Index chain : chains) {
    const auto [mean, highest, rise] = levels[chain];
    if (mean > top - margin) donors.push_back(chain);
    if (highest < top - margin && rises_awaited * rise < top - mean) suspects.push_back(chain);
  }
  if (suspects.empty()) return {};
  const Index alone = std::ranges::count_if(levels, [&](const Level& own) {
    const auto near = [&](const Level& other) { return std::abs(other.mean - own.mean) < margin; };
    return std::ranges::count_if(levels, near) == 1;
  });
  if (donors.size() < 2 && double(alone) > most_alone * double(chains.size())) return {};

  const Region lead(draws, leader, top, space);
  double least_mass = lead.mass_by_draws();
  bool measured = false;
  std::vector<Straggler> stragglers;
  for (const Index chain : suspects) {
    const Region region(draws, chain, levels[chain].mean, space);
    const double allowance = margin + region.entropy_of_integers();
    const double by_draws = region.mass_by_draws();
    if (!(by_draws + allowance < least_mass)) continue;  // This much costs no evaluations.
    if (!std::exchange(measured, true))
      least_mass = std::min(lead.mass_by_differences(evaluate), least_mass);
    if (by_draws + allowance < least_mass &&
        region.mass_by_differences(evaluate) + allowance < least_mass)
      stragglers.push_back({chain, donors[stragglers.size() % donors.size()]});
  }
  return stragglers;
}

}  // namespace hastings
