#include "hastings/run/watch.hpp"

namespace hastings {
namespace {

constexpr double scale_in_deviations = 2;  // Median absolute ones.
constexpr double least_scale = 1e-200;     // So that no draw short of running away overflows.

// Batches of this many effective draws measure a size about as precisely as autocorrelations do.
constexpr double batch_ess = 6, most_batches = 200;

// Looks that are further apart would be the limit on the effective size.
constexpr double looks_per_effective_draw = 4, fewest_looks = 4000;

double median_of(std::vector<double>& values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

void Watch::calibrate(const Matrix& draws, const Space& space) {
  edges = space.bounds;
  std::erase_if(edges, [&](const Bound& edge) { return space.is_integer(edge.index); });
  centres.resize(draws.rows());
  inverse_scales.resize(draws.rows());
  std::vector<double> values(draws.cols());
  for (Index i = 0; i < draws.rows(); ++i) {
    std::ranges::copy(draws.row(i), values.begin());
    const double centre = centres[i] = median_of(values);
    for (double& value : values) value = std::abs(value - centre);
    double deviation = median_of(values);
    if (deviation == 0) deviation = std::ranges::max(values);
    if (deviation == 0) deviation = centre == 0 ? 1 : std::abs(centre);
    inverse_scales[i] = 1 / std::max(scale_in_deviations * deviation, least_scale);
  }
}

void Watch::plan(Index more_steps, Index chains, double ess) {
  const double total = double(steps + more_steps);
  const double looks = std::max(looks_per_effective_draw * ess, fewest_looks) / double(chains);
  const double batches = std::ceil(std::min(ess / batch_ess, most_batches) / double(chains));
  look_spacing = Index(total / std::max(looks, 32.0));
  batch_length = Index(total / std::max(batches, 2.0));
}

}  // namespace hastings
