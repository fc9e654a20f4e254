#include "hastings/diagnostics/digest.hpp"

#include "hastings/special/quantiles.hpp"

namespace hastings {
namespace {

/// Batch means overrate a slow chain a little, and a doubtful case should fail, not pass.
constexpr double caution = 0.8;

/// Of a mean square. A variance below this share of it is rounding error.
constexpr double resolution = 1e-6;

/// The normal score of a ratio of two mean squares (Paulson, 1942).
double variance_ratio_score(double ratio, double upper_degrees, double lower_degrees) {
  const double a = 2 / (9 * upper_degrees), b = 2 / (9 * lower_degrees), root = std::cbrt(ratio);
  return ((1 - b) * root - (1 - a)) / std::sqrt(b * root * root + a);
}

struct Analysis {
  double ess, rhat = 1, largest_offset = 0;
};

Analysis analyse(const Digest& digest, const Eigen::ArrayXd& means, const SeriesSums& sums,
                 Index quantities) {
  const double chains = double(means.size()), mean = means.mean();
  const double mean_square = sums.squares / (chains * digest.steps);
  const double variance = mean_square - square(mean);
  if (!(variance > resolution * mean_square)) return {infinity};

  // Two estimates of the variance of a chain's mean. That from batches is the steadier, and that
  // from the chains' own means also sees what changes more slowly than a batch lasts.
  const double batch_share = digest.squared_lengths / square(digest.steps);
  const double scatter = sums.squared_batch_means - 2 * mean * sums.batch_means +
                         square(mean) * chains * digest.squared_lengths;
  const double by_batches =
      std::max(scatter, 0.0) / (square(digest.steps) * (chains - batch_share));
  if (chains == 1) return {batch_share < 1 ? caution * variance / by_batches : 1};
  const double by_chains = (means - mean).square().sum() / (chains - 1);
  const double within_chains = (by_batches - batch_share * by_chains) / (1 - batch_share);
  const bool slower =
      batch_share == 1 || within_chains <= 0 ||
      variance_ratio_score(by_chains / within_chains, chains - 1, chains * (1 / batch_share - 1)) >
          -special::normal_quantile(0.005 / double(quantities));
  const double within = std::max(variance - by_chains * (chains - 1) / chains, 0.0);
  return {caution * chains * variance / (slower ? by_chains : by_batches),
          std::sqrt(1 + by_chains / within), (means - mean).abs().maxCoeff() / std::sqrt(variance)};
}

}  // namespace

Mixing diagnose(const Digest& digest, Index quantities) {
  if (digest.looks < fewest_draws) return {};
  const Analysis bulk = analyse(digest, digest.scores, digest.score_sums, quantities);
  const Analysis spread = analyse(digest, digest.spreads, digest.spread_sums, quantities);
  const double most = digest.steps * double(digest.scores.size());
  // Scores that do not vary, of draws that do, are of chains that have all gone far away.
  const bool lost =
      bulk.ess == infinity && digest.lowest < digest.highest && digest.score_sums.squares > 0;
  return {.rhat = std::max(bulk.rhat, spread.rhat),
          .ess_bulk = lost ? 1 : std::min(bulk.ess, most),
          .ess_tail = std::min(spread.ess, most),
          .largest_offset = bulk.largest_offset,
          .frozen_chains = digest.frozen_chains,
          .lowest = digest.lowest,
          .highest = digest.highest};
}

}  // namespace hastings
