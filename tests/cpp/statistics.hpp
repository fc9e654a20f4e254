#pragma once
#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace check {

/// Whether a sample passes the Kolmogorov-Smirnov test, with a false-alarm rate of 1e-5.
inline bool follows(std::vector<double> sample, const std::function<double(double)>& cdf) {
  std::ranges::sort(sample);
  const double size = double(sample.size());
  double distance = 0;
  for (size_t i = 0; i < sample.size(); ++i) {
    distance = std::max(distance, std::abs(cdf(sample[i]) - (double(i) + 0.5) / size) + 0.5 / size);
  }
  return distance < std::sqrt(std::log(2 / 1e-5) / (2 * size));
}

/// Whether a count is within five standard errors of its expectation.
inline bool plausible(double count, double trials, double probability) {
  return std::abs(count - trials * probability) <=
         5 * std::sqrt(trials * probability * (1 - probability));
}

inline double normal_cdf(double x) { return 0.5 * std::erfc(-x / std::sqrt(2.0)); }

}  // namespace check
