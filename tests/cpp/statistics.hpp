#pragma once
#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "hastings/special/quantiles.hpp"

namespace check {

/// Whether a count is within five standard errors of its expectation.
inline bool plausible(double count, double trials, double probability) {
  return std::abs(count - trials * probability) <=
         5 * std::sqrt(trials * probability * (1 - probability));
}

/// Whether an independent sample passes the Kolmogorov-Smirnov test and, since that is nearly blind
/// to them, tests of the mean and square of its normal scores and of its tails. The false-alarm
/// rate is about 3e-5.
inline bool follows(std::vector<double> sample, const std::function<double(double)>& cdf) {
  constexpr double fewest_expected = 40;  // For a count to be near normal.
  std::ranges::transform(sample, sample.begin(), cdf);
  std::ranges::sort(sample);
  const double size = double(sample.size());
  double distance = 0, sum = 0, squares = 0;
  for (size_t i = 0; i < sample.size(); ++i) {
    distance = std::max(distance, std::abs(sample[i] - (double(i) + 0.5) / size) + 0.5 / size);
    const double score =
        hastings::special::normal_quantile(std::clamp(sample[i], 1e-16, 1 - 1e-16));
    sum += score, squares += score * score;
  }
  for (double tail = 0.05; tail * size >= fewest_expected; tail /= 5) {
    const auto below = std::ranges::lower_bound(sample, tail) - sample.begin();
    const auto above = sample.end() - std::ranges::upper_bound(sample, 1 - tail);
    if (!plausible(double(below), size, tail) || !plausible(double(above), size, tail))
      return false;
  }
  return distance < std::sqrt(std::log(2 / 1e-5) / (2 * size)) &&
         std::abs(sum) < 5 * std::sqrt(size) && std::abs(squares - size) < 5 * std::sqrt(2 * size);
}

inline double normal_cdf(double x) { return 0.5 * std::erfc(-x / std::sqrt(2.0)); }

}  // namespace check
