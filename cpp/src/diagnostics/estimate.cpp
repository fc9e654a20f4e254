#include "hastings/diagnostics/estimate.hpp"

#include "diagnostics/ranks.hpp"
#include "diagnostics/series.hpp"
#include "hastings/diagnostics/unseen.hpp"

namespace hastings {
namespace {

constexpr Index shortest_tail = 20, fewest_distinct = 15;
/// Over the root of a tail's length, this is two standard errors of a shape near 1/2.
constexpr double shape_margin = 3;

Matrix gather(const Trace& trace) {
  return Matrix::NullaryExpr(trace.draws, trace.chains,
                             [&](Index draw, Index chain) { return trace(chain, draw); });
}

/// The shape k of a generalised Pareto law fitted to ascending excesses over a threshold
/// (Zhang and Stephens, 2009).
double pareto_shape(const Vector& excess) {
  const Index count = excess.size(), grid = 30 + Index(std::sqrt(count));
  const auto shape_at = [&](double b) { return (-b * excess.array()).log1p().mean(); };
  Vector slopes(grid), profile(grid);
  for (Index j = 0; j < grid; ++j) {
    slopes[j] = 1 / excess[count - 1] +
                (1 - std::sqrt(double(grid) / (double(j) + 0.5))) / (3 * excess[count / 4]);
    const double k = shape_at(slopes[j]);
    profile[j] = double(count) * (std::log(-slopes[j] / k) - k - 1);
  }
  const Vector weights = (profile.array() - profile.maxCoeff()).exp();
  return shape_at(weights.dot(slopes) / weights.sum());
}

}  // namespace

Estimate estimate_mean(const Trace& trace, double run_ess) {
  Estimate estimate;
  if (trace.draws == 0) return estimate;
  const Matrix values = gather(trace);
  estimate.value = values.mean();
  estimate.standard_deviation =
      std::sqrt((values.array() - estimate.value).square().sum() / double(values.size() - 1));
  if (trace.draws < fewest_draws) return estimate;
  const Trace gathered{values.data(), trace.chains, trace.draws, trace.draws, 1};
  const std::optional<double> usual = usual_value(gathered);
  Matrix halves = halves_of(gathered);
  if (usual) halves.array() -= *usual;  // Or a constant would show the pattern of its rounding.
  const double ess = Series(halves).effective_size(Lags::unbiased);
  estimate.error = estimate.standard_deviation / std::sqrt(ess);
  if (usual && std::isfinite(estimate.error))
    estimate.error = std::hypot(estimate.error, unseen_error(gathered, *usual, ess, run_ess));
  return estimate;
}

double tail_shape(const Trace& trace) {
  const Matrix values = gather(trace);
  const Index count = values.size();
  const Index length = std::min(count / 5, Index(6 * std::sqrt(count)));
  if (length < shortest_tail || !values.allFinite()) return 0;
  const auto sorted = sort_with_positions({values.data(), size_t(count)});
  const auto fit = [&](auto end, Index taken) {
    const auto threshold = end - taken - 1;
    std::vector<double> excess;
    Index distinct = 0;
    for (auto at = threshold + 1; at < end; ++at) {
      distinct += at->value != (at - 1)->value;
      if (distinct > 0) excess.push_back(std::abs(at->value - threshold->value));
    }
    return distinct < fewest_distinct
               ? not_a_number
               : pareto_shape(Vector::Map(excess.data(), std::ssize(excess)));
  };
  // A low plateau beside the bulk looks like a heavy tail, until its own end is looked at.
  const auto shape_at = [&](auto end) {
    double shape = fit(end, length);
    if (std::isnan(shape)) return 0.0;
    for (Index taken = length / 3; taken >= shortest_tail; taken /= 3)
      shape = std::min(shape, fit(end, taken) + shape_margin / std::sqrt(double(taken)));
    return shape;
  };
  return std::max(shape_at(sorted.end()), shape_at(sorted.rend()));
}

}  // namespace hastings
