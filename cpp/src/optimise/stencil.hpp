#pragma once
#include "optimise/objective.hpp"

namespace hastings {

/// Finite differences along a set of axes whose lengths are fitted to the objective: about half a
/// standard deviation each. Steps that long see through rounding, small kinks and solver error.
class Stencil {
 public:
  /// `bend` is the second difference to aim for, which must be well above any noise.
  Stencil(Vector lengths, double bend) : lengths_(std::move(lengths)), aim_(bend) {}

  Index dim() const { return lengths_.size(); }
  double aim() const { return aim_; }
  const Vector& slopes() const { return slopes_; }
  const Vector& bends() const { return bends_; }  ///< Minus the second differences.

  /// The displacement that is `along[k]` times each axis k.
  Vector displacement(const Vector& along) const {
    const Vector scaled = along.cwiseProduct(lengths_);
    return directions_.size() ? Vector(product(directions_, scaled)) : scaled;
  }

  /// The spread of a Gaussian that bends as intended along each axis.
  Shape shape() const {
    const Vector scales = lengths_ / std::sqrt(aim_);
    if (directions_.size() == 0) return Shape::diagonal(scales);
    return Shape::triangular(triangulate(directions_ * scales.asDiagonal()));
  }

  /// Fits the lengths at u and takes the differences. If `halt_outside`, gives up and returns
  /// false on leaving the support.
  bool fit(Objective& objective, const Vector& u, double height, bool halt_outside = false) {
    const double aim = std::max(aim_, rounding * std::abs(height));
    slopes_ = bends_ = ahead_ = Vector::Zero(dim());
    Vector too_short = Vector::Zero(dim()), too_long = Vector::Constant(dim(), infinity);
    std::vector<Index> pending(dim());
    std::iota(pending.begin(), pending.end(), 0);
    for (int round = 0; !pending.empty(); ++round) {
      const Vector ends = objective.heights(u, 2 * std::ssize(pending), [&](Index j, auto point) {
        shift(point, pending[j / 2], j % 2 ? -1 : 1);
      });
      if (halt_outside && objective.outside) return false;
      std::vector<Index> unsettled;
      for (size_t j = 0; j < pending.size(); ++j) {
        const Index k = pending[j];
        const double bend = (height - ends[2 * j]) + (height - ends[2 * j + 1]);
        const bool finite = std::isfinite(bend);
        ahead_[k] = ends[2 * j] - height;
        bends_[k] = finite ? bend : aim;
        slopes_[k] = finite ? (ends[2 * j] - ends[2 * j + 1]) / 2 : 0;
        const double excess = std::abs(bend) / aim;
        (excess < 1 ? too_short : too_long)[k] = lengths_[k];
        const bool fits = excess > least_excess && excess < most_excess;
        if (fits || too_long[k] < 2 * too_short[k] || round == most_rounds) continue;
        lengths_[k] *=
            std::clamp(1 / std::sqrt(excess), finite ? least_factor : outside_factor, most_factor);
        if (lengths_[k] <= too_short[k] || lengths_[k] >= too_long[k]) {
          lengths_[k] = std::sqrt(too_short[k]) * std::sqrt(too_long[k]);
        }
        unsettled.push_back(k);
      }
      pending = unsettled;
    }
    return true;
  }

  /// The spread of a Gaussian that bends as the objective does along each axis at u.
  Shape widths(Objective& objective, const Vector& u, double height) {
    fit(objective, u, height);
    rescale(bends_.cwiseAbs().cwiseMax(least_excess * aim_));
    return shape();
  }

  /// Minus the Hessian along the axes, for one more evaluation per pair, or two gradients per axis.
  /// Follows `fit`.
  Matrix curvature(Objective& objective, const Vector& u, double height) const {
    if (objective.has_gradient()) return curvature_by_gradients(objective, u);
    std::vector<std::pair<Index, Index>> pairs;
    for (Index i = 0; i < dim(); ++i) {
      for (Index j = 0; j < i; ++j) pairs.emplace_back(i, j);
    }
    const Vector corners = objective.heights(u, std::ssize(pairs), [&](Index pair, auto point) {
      shift(point, pairs[pair].first, 1);
      shift(point, pairs[pair].second, 1);
    });
    Matrix curvature = bends_.asDiagonal();
    for (size_t pair = 0; pair < pairs.size(); ++pair) {
      const auto [i, j] = pairs[pair];
      const double twist = ahead_[i] + ahead_[j] - (corners[pair] - height);
      curvature(i, j) = curvature(j, i) = std::isfinite(twist) ? twist : 0;
    }
    return curvature;
  }

  /// Makes the columns of `turn`, which combine the present axes, the new axes.
  void rotate(const Matrix& turn) {
    const Matrix scaled = lengths_.asDiagonal() * turn;
    directions_ = directions_.size() ? product(directions_, scaled) : scaled;
    lengths_.setOnes();
  }

  /// Shortens or lengthens the axes, given how much the objective bends along each.
  void rescale(const Vector& bends) { lengths_.array() *= (aim_ / bends.array()).sqrt(); }

  /// Follows a change of coordinates that multiplies coordinate i by `factors[i]`.
  void stretch(const Vector& factors) {
    if (directions_.size()) {
      directions_ = factors.asDiagonal() * directions_;
    } else {
      lengths_.array() *= factors.array();
    }
  }

 private:
  /// A bend that is a smaller share of the height than this is lost in rounding.
  static constexpr double rounding = 1e-11;
  /// A bend within these multiples of the aim puts the length within a factor of about 3.
  static constexpr double least_excess = 0.1, most_excess = 8;
  /// A length changes by no more in one round, so the function is not tried at absurd values.
  /// Outside the support nothing says how far to shorten it.
  static constexpr double least_factor = 0.01, most_factor = 8, outside_factor = 0.2;
  /// Enough to grow a length by twelve orders of magnitude.
  static constexpr int most_rounds = 14;

  Matrix curvature_by_gradients(Objective& objective, const Vector& u) const {
    Matrix axes = Matrix::Zero(dim(), dim());
    for (Index k = 0; k < dim(); ++k) shift(axes.col(k), k, 1);
    const Matrix falls =
        objective.gradients((-axes).colwise() + u) - objective.gradients(axes.colwise() + u);
    Matrix curvature = product(Matrix(axes.transpose()), falls);
    curvature = (curvature + curvature.transpose()).eval() / 4;
    for (Index k = 0; k < dim(); ++k) {
      if (!std::isfinite(curvature(k, k))) curvature(k, k) = bends_[k];
    }
    return curvature.array().isFinite().select(curvature, 0.0);
  }

  void shift(Eigen::Ref<Vector> point, Index axis, double sign) const {
    if (directions_.size()) {
      point += sign * lengths_[axis] * directions_.col(axis);
    } else {
      point[axis] += sign * lengths_[axis];
    }
  }

  Matrix directions_;  ///< Empty while the axes are the coordinates.
  Vector lengths_, slopes_, bends_, ahead_;
  double aim_;
};

/// With nothing else to go by, a coordinate's scale is a tenth of its size.
inline Vector guessed_scales(const Vector& u) {
  return 0.1 * (u.array() == 0).select(1.0, u.array().abs());
}

/// A stencil on the coordinates at u. A second evaluation, next to u, shows whether the density
/// is noisy.
inline Stencil first_stencil(Objective& objective, const Vector& u, double height) {
  constexpr double half_sd_bend = 0.25, bend_over_noise = 100;
  // The nudges change only the last digits, so a smooth density stays within the tolerance.
  constexpr std::array nudges{1e-13, -2e-13, 3e-13};
  const double tolerance = 1e-3 + 1e-9 * std::abs(height);
  const Vector lengths = guessed_scales(u);
  double noise = 0;
  for (const double nudge : nudges) {
    const double change = std::abs(objective.height(u + nudge * lengths) - height);
    if (change <= tolerance || change == infinity) break;
    noise = std::max(noise, change);
  }
  return {lengths, std::max(half_sd_bend, bend_over_noise * noise)};
}

}  // namespace hastings
