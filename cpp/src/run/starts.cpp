#include "hastings/run/starts.hpp"

#include <random>

#include "hastings/density/evaluations.hpp"

namespace hastings {
namespace {

/// Many densities are zero or undefined exactly on a bound, so a start there moves just inside.
void step_off_bounds(Eigen::Ref<Vector> x, const Space& space) {
  for (const auto& [i, low, high] : space.bounds) {
    if (space.is_integer(i) || (x[i] != low && x[i] != high)) continue;
    const double step = 1e-4 * std::min(high - low, std::max(1e-4 * std::abs(x[i]), 1.0));
    x[i] += x[i] == low ? step : -step;
  }
}

}  // namespace

void check_starts(Setup& setup) {
  setup.log_density = setup.evaluate(setup.starts);
  for (Index chain = 0; chain < setup.starts.cols(); ++chain) {
    if (setup.log_density[chain] > -infinity) continue;
    const std::vector<double> point(setup.starts.col(chain).begin(), setup.starts.col(chain).end());
    throw BadPoint(text("The log density is -inf or NaN at the start ", show_point(point),
                        setup.starts.cols() > 1 ? text(" of chain ", chain) : "",
                        ". Pass an init inside the support of the target."),
                   point);
  }
}

void disperse(Setup& setup, Index chains) {
  const Space& space = setup.space;
  step_off_bounds(setup.starts.col(0), space);
  check_starts(setup);
  const Vector centre = setup.starts.col(0);
  const double height = setup.log_density[0];
  const double floor = height - 20 - 2 * double(space.dim) - 0.1 * std::min(std::abs(height), 1e3);
  setup.starts = centre.replicate(1, chains);
  setup.log_density = Vector::Constant(chains, height);

  std::normal_distribution normal;
  const auto scatter = [&](Index i, double spread) {
    const auto [index, low, high] = space.bound(i);
    const double noise = normal(setup.random);
    double value = centre[i] + spread * noise * (centre[i] == 0 ? 0.5 : 0.3 * std::abs(centre[i]));
    if (space.is_integer(i)) {
      const double reach =
          std::max(spread * (2 + 0.3 * std::abs(centre[i])), spread > 1e-3 ? 1.0 : 0.0);
      return std::clamp(centre[i] + std::round(reach * noise), low, high);
    }
    if (value <= low || value >= high)
      value = std::lerp(centre[i], value <= low ? low : high, 0.9 * setup.random.uniform());
    return value;
  };
  // Tries new values for the coordinates in [first, end), and returns the chains that found none.
  const auto attempt = [&](std::vector<Index> waiting, Index first, Index end, int rounds,
                           double shrink) {
    for (double spread = 1; rounds-- > 0 && !waiting.empty(); spread *= shrink) {
      Matrix trials = setup.starts(Eigen::all, waiting);
      for (Index j = 0; j < trials.cols(); ++j) {
        for (Index i = first; i < end; ++i) trials(i, j) = scatter(i, spread);
      }
      const Vector values = setup.evaluate(trials);
      Index j = -1;
      std::erase_if(waiting, [&](Index chain) {
        if (!(values[++j] > floor)) return false;
        setup.starts.col(chain) = trials.col(j);
        setup.log_density[chain] = values[j];
        return true;
      });
    }
    return waiting;
  };
  // In a corner of the support nearly every direction leads outside, but half of each axis does
  // not.
  const std::vector<Index> cornered = attempt(Space{chains}.listed({}), 0, space.dim, 24, 0.35);
  for (Index i = 0; i < space.dim && !cornered.empty(); ++i) attempt(cornered, i, i + 1, 12, 0.35);
}

}  // namespace hastings
