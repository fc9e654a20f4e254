#pragma once
#include <optional>

#include "hastings/linear/metric.hpp"

namespace hastings {

/// `best` is whichever of the others predicts held-out draws best, allowing for its cost.
enum class MetricKind { best, diagonal, low_rank, dense };

/// The centre of each row, and its standard deviation if it is normal. Outliers count for little.
struct Spreads {
  Eigen::ArrayXd centre, scale;

  explicit Spreads(const Matrix& rows);
};

/// Learns a metric from draws and the gradients at them, one in each column, chain after chain.
///
/// The metric minimises the Fisher divergence from a standard normal, so its covariance is the
/// geometric mean of that of the draws and the inverse of that of the gradients. On a Gaussian
/// this is exact from any dim + 1 points, however little the chains have mixed.
class MetricFit {
 public:
  MetricFit(const Matrix& points, const Matrix& gradients);

  const Spreads& spreads() const { return spreads_; }

  /// 1 if the gradients are those of a Gaussian with a multiple of this metric, and otherwise more.
  double mismatch(const Metric& metric) const;

  /// `present`, unless a new one is better. `leapfrog_cost` is that of a gradient, in operations.
  Metric choose(MetricKind kind, const std::optional<Metric>& present, double leapfrog_cost) const;

 private:
  struct Sample {
    Matrix points, gradients;
  };

  Sample standardised(Index first, Index count) const;
  Metric low_rank() const;
  std::optional<Metric> dense(Index count) const;

  Spreads spreads_;
  Vector scales_;
  Sample sample_;   ///< Centred, and with far points drawn in.
  Index training_;  ///< The columns after these are held out.
};

}  // namespace hastings
