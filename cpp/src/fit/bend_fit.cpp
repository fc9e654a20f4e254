#include "fit/bend_fit.hpp"

namespace hastings {
namespace {

using Eigen::ArrayXd;

constexpr double tail_degrees = 8;  // Residuals count as Student's, so that outliers do not rule.
constexpr double narrowing = 0.25;  // The slope of a log scale that makes a funnel.
constexpr Index most_to_aim = 32;   // Dimensions, since the cost is cubic.

Matrix factor_of(const Matrix& centred) {
  Matrix covariance = gram(centred) / double(centred.cols());
  covariance.diagonal() = covariance.diagonal().array() * (1 + 1e-12) + 1e-300;
  return cholesky(covariance);
}

/// The inverse of the weighted mean of f f', over the columns f of `features`.
Matrix inverse_moments(const Matrix& features, const ArrayXd& weights) {
  const Matrix root = invert_lower(factor_of(features * weights.sqrt().matrix().asDiagonal()));
  return gram(Matrix(root.transpose()));
}

Vector regress(const Matrix& features, const ArrayXd& weights, const ArrayXd& values) {
  const Vector pull = product(features, (weights * values).matrix()) / double(values.size());
  return product(inverse_moments(features, weights), pull);
}

ArrayXd predict(const Matrix& features, const Vector& coefficients) {
  return (coefficients[0] * features.row(0) + coefficients[1] * features.row(1) +
          coefficients[2] * features.row(2))
      .transpose();
}

/// Shrinks estimates with this much noise towards their mean, which itself shrinks towards zero.
/// One that stands well clear of the rest is nearly left alone.
ArrayXd shrink(const ArrayXd& estimates, double variance) {
  const auto kept = [](double signal, double noise) {
    return std::max(0.0, 1 - noise / (signal + 1e-300));
  };
  const double count = double(estimates.size()), mean = estimates.mean();
  const double common = mean * kept(square(mean), 2 * variance / count);
  const double all = kept((estimates - common).square().mean(), 1.5 * variance);
  return estimates.unaryExpr([&](double own) {
    return common + (own - common) * std::max(all, kept(square(own - common), 6 * variance));
  });
}

}  // namespace

std::vector<Index> likely_drivers(const Matrix& points, Index count) {
  const Index dim = points.rows();
  const Matrix centred = points.colwise() - points.rowwise().mean();
  const Matrix factor = factor_of(centred), white = product(invert_lower(factor), centred);
  std::vector<std::pair<double, Index>> scores;
  for (Index j = 0; j < dim; ++j) {
    const Vector direction = factor.row(j).normalized();
    const Vector t = centred.row(j) / factor.row(j).norm();
    const Matrix rest =
        (white - product(direction, t.transpose().eval())).cwiseMax(-3.0).cwiseMin(3.0);
    const ArrayXd held = t.cwiseMax(-3.0).cwiseMin(3.0),
                  squares = held.square() - held.square().mean();
    const Vector curves = product(rest, squares.matrix());
    const Vector stretches = product(rest.cwiseAbs2(), (held - held.mean()).matrix());
    scores.emplace_back(curves.squaredNorm() + stretches.squaredNorm(), j);
  }
  std::ranges::sort(scores, std::greater{});
  std::vector<Index> drivers;
  for (Index k = 0; k < std::min(count, dim); ++k) drivers.push_back(scores[k].second);
  return drivers;
}

Bend fit_bend(const Matrix& points, Index driver, double ess) {
  const Index dim = points.rows(), count = points.cols();
  Bend bend{driver, points.rowwise().mean()};
  const Matrix centred = points.colwise() - bend.centre;
  const double spread = centred.row(driver).norm() / std::sqrt(double(count));
  const ArrayXd t = centred.row(driver) / spread, ones = ArrayXd::Ones(count);
  bend.lowest = 1.5 * t.minCoeff();
  bend.highest = 1.5 * t.maxCoeff();
  Matrix for_mean(3, count), for_scale(3, count);
  for_mean << ones.transpose(), t.transpose(), t.square().transpose();
  for_scale << ones.transpose(), t.transpose(), t.abs().transpose();

  Matrix residuals = centred;
  for (Index i = 0; i < dim; ++i) {
    if (i == driver) continue;
    residuals.row(i) -=
        predict(for_mean, regress(for_mean, ones, centred.row(i))).matrix().transpose();
  }
  Matrix factor = factor_of(residuals);
  factor.row(driver).setZero();
  factor.col(driver).setZero();
  factor(driver, driver) = spread;
  bend.whitening = invert_lower(factor);
  Matrix white = product(Matrix(bend.whitening), centred);

  // Fisher scoring for the mean and log scale of each axis, first freely, then shrunk.
  const Matrix scoring = inverse_moments(for_scale, ones);
  Matrix means = Matrix::Zero(3, dim - 1), scales = means;
  const auto improve = [&](Index k, bool level_only) {
    const ArrayXd z = white.row(k + (k >= driver));
    const ArrayXd precision = (-2 * predict(for_scale, scales.col(k)).max(-30.0).min(30.0)).exp();
    const auto excess = [&]() -> ArrayXd {
      return (z - predict(for_mean, means.col(k))).square() * precision;
    };
    const ArrayXd weights = precision * (tail_degrees + 1) / (tail_degrees + excess());
    means.col(k) = regress(for_mean, weights, z);
    const ArrayXd squares = excess(),
                  pull = 0.7 * ((tail_degrees + 1) * squares / (tail_degrees + squares) - 1);
    if (level_only) {
      scales(0, k) += pull.mean();
    } else {
      scales.col(k) += product(scoring, product(for_scale, pull.matrix())) / double(count);
    }
    return weights;
  };
  const auto settle = [&](Index k) {
    for (int round = 1;; ++round) {
      const Vector before = scales.col(k);
      const ArrayXd weights = improve(k, false);
      if (round == 10 || (scales.col(k) - before).norm() < 0.1) return weights;
    }
  };
  // Data shift an axis in proportion to its variance. With terms for that, the others are those of
  // the neck's very end.
  const auto shift_features = [&](Index k) {
    const ArrayXd variance = (2 * predict(for_scale, scales.col(k)).max(-30.0).min(30.0)).exp();
    Matrix features(3, count);
    features << ones.transpose(), variance.transpose(), (variance * t).transpose();
    return features;
  };
  for (Index k = 0; k + 1 < dim; ++k) {
    // The neck of a funnel may point another way than its mouth, and needs the better aim. So each
    // axis is regressed again on those before it, with the weight where the target is narrow.
    const Index axis = k + (k >= driver);
    Block earlier = Space{axis}.listed({});
    std::erase(earlier, driver);
    for (int pass = 0;; ++pass) {
      const ArrayXd weights = settle(k);
      if (pass == 2 || earlier.empty() || dim > most_to_aim || std::abs(scales(1, k)) < narrowing)
        break;
      const Matrix others = white(earlier, Eigen::all);
      const Matrix for_shift = shift_features(k);
      Matrix features(3 + 2 * others.rows(), count);
      features << for_shift, others, others * for_shift.row(1).asDiagonal();
      const Vector fit = regress(features, weights, white.row(axis));
      means.col(k) = Vector{{fit[0], 0, 0}};
      for (size_t j = 0; j < earlier.size(); ++j) {
        white.row(axis) -= fit[3 + j] * white.row(earlier[j]);
        bend.whitening.row(axis) -= fit[3 + j] * bend.whitening.row(earlier[j]);
      }
    }
  }
  bend.colouring = invert_lower(bend.whitening);
  // The slope takes over what the kink loses.
  scales.row(1) -= scales.row(2) * (scoring(1, 2) / scoring(2, 2));
  for (const Index row : {1, 2})
    scales.row(row) = shrink(scales.row(row), (row == 1 ? 1 : 3) * scoring(row, row) / ess);
  scales.row(1) += scales.row(2) * (scoring(1, 2) / scoring(2, 2));
  bend.responses.resize(dim);
  for (Index k = 0; k + 1 < dim; ++k) {
    const ArrayXd weights = improve(k, true);
    // A term that is not clearly there is dropped: in the neck of a funnel, the slightest error
    // in the mean would miss the target altogether.
    const ArrayXd z = white.row(k + (k >= driver));
    Vector mean = Vector::Zero(3);
    for (Index terms = 3; terms > 0; --terms) {
      mean.head(terms) = regress(for_mean.topRows(terms), weights, z);
      const double noise =
          inverse_moments(for_mean.topRows(terms), weights)(terms - 1, terms - 1) / ess;
      if (terms == 1 || square(mean[terms - 1]) > 9 * noise) break;
      mean[terms - 1] = 0;
    }
    if (std::abs(scales(1, k)) > narrowing) {
      // Safer still is a shift that narrows with the scale, which the law after the bend takes up.
      const Matrix scaled = shift_features(k);
      const Vector fit = regress(scaled, weights, z);
      const auto misfit = [&](const ArrayXd& fitted) {
        return (weights * (z - fitted).square()).sum();
      };
      if (misfit(predict(scaled, fit)) < 1.15 * misfit(predict(for_mean, mean)))
        mean = Vector{{fit[0], 0, 0}};
    }
    bend.responses[k + (k >= driver)] = {mean[0],      mean[1],      mean[2],
                                         scales(0, k), scales(1, k), scales(2, k)};
  }
  return bend;
}

double straighten(const Bend& bend, Matrix& points) {
  double log_jacobian = 0;
  for (Index j = 0; j < points.cols(); ++j) log_jacobian -= bend.unconstrain(points.col(j).data());
  return log_jacobian / double(points.cols()) + bend.whitening.diagonal().array().log().sum();
}

}  // namespace hastings
