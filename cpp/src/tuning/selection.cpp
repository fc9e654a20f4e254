#include "hastings/tuning/selection.hpp"

namespace hastings {
namespace {

/// The covariance in coordinates where each block, given the rest, is standard: T' covariance T,
/// with T T' the diagonal blocks of the precision.
struct Standardised {
  Matrix roots, covariance;

  Standardised(const Matrix& original, const std::vector<Block>& blocks)
      : roots(Matrix::Zero(original.rows(), original.cols())) {
    const Matrix precision = gram(Matrix(invert_lower(cholesky(original)).transpose()));
    for (const Block& block : blocks) roots(block, block) = cholesky(precision(block, block));
    covariance = product(Matrix(roots.transpose()), product(original, roots));
  }

  /// With each block's rows and columns multiplied by the root of its weight.
  Matrix weighted(const std::vector<Block>& blocks, const Vector& weights) const {
    Vector factors = Vector::Zero(covariance.rows());
    for (size_t k = 0; k < blocks.size(); ++k)
      factors(blocks[k]).setConstant(std::sqrt(weights[k]));
    return factors.asDiagonal() * covariance * factors.asDiagonal();
  }

  double gap(const Updates& updates, const Vector& probabilities) const {
    const Vector waits = probabilities.cwiseProduct(updates.effects).cwiseInverse();
    return 1 / (Spectrum(weighted(updates.blocks, waits)).values.maxCoeff() *
                probabilities.dot(updates.costs));
  }
};

/// The scan's own coordinates, renumbered from 0, with their covariance in the draws.
struct Sample {
  Updates updates;
  Block coordinates;
  Matrix covariance;  ///< Empty if the draws are too few, or have run off.

  Sample(const Epoch& epoch, Updates given) : updates(std::move(given)) {
    for (Block& block : updates.blocks) {
      for (Index& i : block) coordinates.push_back(std::exchange(i, std::ssize(coordinates)));
    }
    const Index dim = std::ssize(coordinates);
    if (epoch.draws.size() * epoch.draws.chains() < 2 * dim + 16) return;
    const Matrix points = epoch.draws.cloud(coordinates, 4000 + 100 * dim);
    const Matrix scatter = gram(points.colwise() - points.rowwise().mean()) / double(points.cols());
    if (!scatter.allFinite()) return;
    covariance = scatter;
    for (double& variance : covariance.diagonal())
      variance = variance > 0 ? variance * (1 + 1e-9) : 1e-30;
  }
};

}  // namespace

Updates Updates::coordinatewise(Index dim) {
  Updates updates{{}, Vector::Ones(dim), Vector::Ones(dim)};
  for (Index i = 0; i < dim; ++i) updates.blocks.push_back({i});
  return updates;
}

double pseudo_gap(const Matrix& covariance, const Updates& updates, const Vector& probabilities) {
  return Standardised(covariance, updates.blocks).gap(updates, probabilities);
}

// The problem is to minimise the sum of w subject to diag(w) - C being positive semidefinite. This
// is a power iteration on its dual, whose value bounds the optimum from the other side.
Vector gap_probabilities(const Matrix& covariance, const Updates& updates, double tolerance) {
  const Standardised standard(covariance, updates.blocks);
  const Matrix scaled =
      standard.weighted(updates.blocks, updates.costs.cwiseQuotient(updates.effects));
  Matrix dual = Matrix::Identity(scaled.rows(), scaled.cols());
  Vector weights(updates.costs.size()), probabilities;
  const Index most_rounds = std::clamp<Index>(
      Index(std::log(1 / tolerance) * 2e8 / std::pow(scaled.rows(), 3)), 16, 20000);
  for (Index round = 1; round <= most_rounds; ++round) {
    const Matrix image = product(scaled, dual);
    const double bound = 1 / dual.cwiseProduct(image).sum();
    for (Index k = 0; k < weights.size(); ++k) {
      weights[k] = image(updates.blocks[k], Eigen::all).norm();
      dual(updates.blocks[k], Eigen::all) = image(updates.blocks[k], Eigen::all) / weights[k];
    }
    probabilities = weights.cwiseQuotient(updates.costs);
    probabilities /= probabilities.sum();
    if (round % (round < 16 ? 4 : 16) == 0 &&
        standard.gap(updates, probabilities) >= (1 - tolerance) * bound)
      break;
  }
  return probabilities;
}

Vector variance_probabilities(const Matrix& covariance, const Updates& updates, const Vector& c) {
  const Matrix roots = Standardised(covariance, updates.blocks).roots;
  const Vector influence = product(Matrix(roots.transpose()), product(covariance, c));
  Vector weights = updates.costs.cwiseProduct(updates.effects).cwiseSqrt().cwiseInverse();
  for (Index k = 0; k < weights.size(); ++k) weights[k] *= influence(updates.blocks[k]).norm();
  return weights / weights.sum();
}

SelectionRule gap_rule() {
  return [](const Epoch& epoch, const Updates& given, const Vector& present) -> Vector {
    const auto [updates, coordinates, covariance] = Sample(epoch, given);
    if (covariance.size() == 0) return {};
    const Vector best = gap_probabilities(covariance, updates, 0.03);
    // Noise alone makes some weights look better than equal ones, and would starve a coordinate.
    const Vector equal = updates.effects.cwiseInverse() / updates.effects.cwiseInverse().sum();
    const double gain =
        pseudo_gap(covariance, updates, best) / pseudo_gap(covariance, updates, equal) - 1;
    const double noise = std::min(0.3 * std::sqrt(double(present.size()) / epoch.ess), 0.4);
    const double trust = std::clamp(gain / noise - 1, 0.0, 1.0);
    return trust * best + (1 - trust) * equal;
  };
}

SelectionRule variance_rule(Vector c) {
  return [c = std::move(c)](const Epoch& epoch, const Updates& given, const Vector&) -> Vector {
    const auto [updates, coordinates, covariance] = Sample(epoch, given);
    if (covariance.size() == 0 || c(coordinates).isZero(0.0)) return {};
    return variance_probabilities(covariance, updates, c(coordinates));
  };
}

Vector guarded_probabilities(const Vector& present, const Vector& weights, double gain) {
  if (weights.size() != present.size() || !weights.allFinite() || weights.minCoeff() < 0 ||
      weights.maxCoeff() == 0) {
    throw std::invalid_argument(text(
        "The rule for probabilities gave ", show_point({weights.data(), size_t(weights.size())}),
        ". It must give ", present.size(), " finite weights, none negative and not all zero."));
  }
  const Vector shares = weights / weights.maxCoeff();
  const Vector floored = probability_floor / double(present.size()) +
                         (1 - probability_floor) / shares.sum() * shares.array();
  return (1 - gain) * present + gain * floored;
}

}  // namespace hastings
