#pragma once
#include <optional>

#include "hastings/kernels/stages.hpp"
#include "hastings/transforms/bijector.hpp"

namespace hastings {

/// Copies of `state`, each with one column of `values` in `block`.
inline Matrix embedded(const Matrix& values, const Vector& state, const Block& block) {
  Matrix points = state.replicate(1, values.cols());
  points(block, Eigen::all) = values;
  return points;
}

/// The target as a function of `block`, with the other coordinates as in `state`.
inline Evaluate with_rest_held(Evaluate evaluate, Vector state, Block block) {
  return [=](const Matrix& values) { return evaluate(embedded(values, state, block)); };
}

inline Differentiate with_rest_held(Differentiate differentiate, Vector state, Block block) {
  return [=](const Matrix& values, Matrix& gradients) {
    const Vector heights = differentiate(embedded(values, state, block), gradients);
    gradients = gradients(block, Eigen::all).eval();
    return heights;
  };
}

/// The log density in unconstrained coordinates, as a search for its peaks sees it. It can find the
/// edges of a support that nobody declared, and transform those away too.
class Objective {
 public:
  Objective(Evaluate evaluate, Bijector bijector, Differentiate differentiate = {})
      : bijector(std::move(bijector)),
        evaluate_(std::move(evaluate)),
        differentiate_(std::move(differentiate)) {}

  bool has_gradient() const { return bool(differentiate_); }

  /// The gradient of the height at each column, or NaN where there is no density.
  Matrix gradients(Matrix points) {
    points = bijector.constrained(std::move(points));
    for (auto x : points.colwise()) {
      if (!std::isfinite(bijector.log_jacobian(x.data()))) x[0] = -infinity;  // Not evaluated.
    }
    Matrix gradients;
    const Vector values = differentiate_(points, gradients);
    for (Index j = 0; j < points.cols(); ++j) {
      bijector.unconstrain_gradient(&points(0, j), &gradients(0, j));
      if (values[j] == -infinity) gradients.col(j).setConstant(not_a_number);
    }
    return gradients;
  }

  /// The heights at `count` points, where `place(j, column)` moves the j-th away from `origin`.
  template <class Place>
  Vector heights(const Vector& origin, Index count, Place&& place) {
    Vector heights(count);
    for (Index first = 0; first < count; first += chunk) {
      Matrix points = origin.replicate(1, std::min(chunk, count - first));
      for (Index j = 0; j < points.cols(); ++j) place(first + j, points.col(j));
      heights.segment(first, points.cols()) = this->heights(points);
    }
    return heights;
  }

  Vector heights(Matrix points) {
    points = bijector.constrained(std::move(points));
    Vector jacobians(points.cols());
    for (Index j = 0; j < points.cols(); ++j) {
      jacobians[j] = bijector.log_jacobian(points.col(j).data());
      if (!std::isfinite(jacobians[j])) jacobians[j] = points(0, j) = -infinity;  // Not evaluated.
    }
    const Vector values = evaluate_(points);
    for (Index j = 0; j < points.cols(); ++j) {
      if (values[j] == -infinity && points.col(j).allFinite()) outside = points.col(j);
    }
    return values + jacobians;
  }

  double height(const Vector& u) { return heights(Matrix(u))[0]; }

  /// Adds an edge for each coordinate that leaves the support on its way from x to `outside`.
  bool find_edges(const Vector& x) {
    const Vector beyond = *std::exchange(outside, std::nullopt);
    bool found = false;
    for (Index i = 0; i < x.size(); ++i) {
      if (beyond[i] == x[i] || allows(x, i, beyond[i])) continue;
      const double edge = bisect(x, i, beyond[i]);
      auto known = std::ranges::find(bijector.bounds, i, &Bound::index);
      Bound& bound =
          known == bijector.bounds.end() ? bijector.bounds.emplace_back(Bound{i}) : *known;
      (edge < x[i] ? bound.low : bound.high) = edge;
      found = true;
    }
    return found;
  }

  /// An edge that belonged to a constraint on several coordinates has moved since it was found.
  /// Removes those that no longer hold at x.
  bool release_edges(const Vector& x) {
    bool released = false;
    const auto release = [&](Index i, double& edge, double open) {
      if (edge == open || !allows(x, i, edge + past_a_moved_edge * (edge - x[i]))) return;
      edge = open;
      released = true;
    };
    for (auto& [i, low, high] : bijector.bounds) {
      release(i, low, -infinity);
      release(i, high, infinity);
    }
    std::erase_if(bijector.bounds,
                  [](Bound b) { return b.low == -infinity && b.high == infinity; });
    return released;
  }

  /// An edge of coordinate i within `reach` of the furthest of these points in that direction, if
  /// it is in the same place for others of them.
  std::optional<double> wall(const Matrix& points, Index i, double reach) {
    Index furthest;
    (reach * points.row(i)).maxCoeff(&furthest);
    const double inside = points(i, furthest);
    if (allows(points.col(furthest), i, inside + reach)) return std::nullopt;
    const double edge = bisect(points.col(furthest), i, inside + reach);
    for (Index k = 0; k < witnesses; ++k) {
      const Vector witness = points.col((2 * k + 1) * points.cols() / (2 * witnesses));
      if (!allows(witness, i, inside) || allows(witness, i, edge + past_a_wall * (edge - inside)))
        return std::nullopt;
    }
    return edge;
  }

  Bijector bijector;
  std::optional<Vector> outside;  ///< The latest point found to have no density, untransformed.

 private:
  /// Points are evaluated this many at a time, which bounds the memory that they take.
  static constexpr Index chunk = 256;
  /// A wall must stop this many other points too, or else it slants.
  static constexpr Index witnesses = 5;
  /// How far beyond an edge it is tested, as shares of the way there. A wall's must be close, to
  /// tell a slant, and a moved edge's must be well clear of the error in finding it.
  static constexpr double past_a_wall = 1e-3, past_a_moved_edge = 0.1;
  /// An edge between these two shares of a coordinate is taken to be at zero.
  static constexpr double just_past_zero = 1e-9, near_zero = 1.0 / 64;
  /// These find an edge to five digits, and miss the round numbers at which a function may raise.
  static constexpr int halvings = 16;
  static constexpr double off_centre = 0.49;

  bool allows(Vector x, Index i, double value) {
    x[i] = value;
    return evaluate_(x)[0] > -infinity;
  }

  double bisect(const Vector& x, Index i, double out) {
    double in = x[i];
    // Zero is by far the commonest edge. It is never evaluated itself: log(0) may raise.
    if (in * out < 0 && !allows(x, i, -just_past_zero * in) && allows(x, i, near_zero * in))
      return 0;
    for (int halving = 0; halving < halvings; ++halving) {
      const double middle = std::lerp(in, out, off_centre);
      (allows(x, i, middle) ? in : out) = middle;
    }
    return out;
  }

  Evaluate evaluate_;
  Differentiate differentiate_;
};

/// A block's objective, with the rest of the state where the first chain has it.
inline Objective conditional_at(const Epoch& epoch, const Block& block, const Bijector& bijector,
                                bool with_gradient = false) {
  const Draws& draws = epoch.draws;
  const Vector state = Vector::Map(draws.row(0, draws.size() - 1), draws.width());
  return {with_rest_held(epoch.evaluate, state, block), bijector,
          with_gradient ? with_rest_held(epoch.differentiate, state, block) : Differentiate()};
}

}  // namespace hastings
