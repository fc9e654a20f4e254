#pragma once
#include "hastings/optimise/peak.hpp"
#include "optimise/stencil.hpp"

namespace hastings {

/// A damped Newton ascent on finite differences. It reaches the bulk of a badly scaled target in
/// far fewer evaluations than a chain does, and learns its shape on the way.
///
/// The result is the iterate with the most mass around it, not the highest: in a funnel the
/// density is greatest where there is almost no probability.
class Climb {
 public:
  Climb(Objective objective, const Vector& x)
      : objective_(std::move(objective)),
        u_(objective_.bijector.unconstrained(x)),
        height_(objective_.height(u_)),
        stencil_(first_stencil(objective_, u_, height_)),
        best_{objective_.bijector, {u_, stencil_.shape()}},
        searches_left_(2 * x.size() + spare_edge_searches) {
    objective_.outside.reset();
  }

  const Peak& peak() const { return best_; }
  Vector point() const { return objective_.bijector.constrained(u_); }

  /// One iteration. False once there is nothing more to gain.
  bool advance() {
    if (!std::isfinite(height_) || ++iterations_ > most_iterations) return false;
    do {
      if (objective_.outside && searches_left_-- > 0) retransform(&Objective::find_edges);
      objective_.outside.reset();
    } while (!stencil_.fit(objective_, u_, height_, searches_left_ > 0));

    const double before = height_;
    const Newton newton = solve();
    const double tolerance = arrival_gain * stencil_.aim();
    const Shape shape = stencil_.shape();
    const double log_mass = height_ + shape.log_determinant();
    const bool arrived = newton.promised < tolerance && newton.reliable;
    if (log_mass > best_.log_mass - (arrived ? summit_preference : 0)) {
      best_ = {objective_.bijector, {u_, shape}, log_mass, arrived && newton.concave};
    }
    declines_ = log_mass < best_.log_mass - clear_decline ? declines_ + 1 : 0;
    search(newton.step, newton.promised);
    if (best_.summit && arrived) best_.ellipsoid.centre = u_;
    stalls_ = height_ - before < stall_gain * stencil_.aim() ? stalls_ + 1 : 0;
    if (declines_ == most_declines) return false;
    if (!arrived && stalls_ < most_stalls) return true;
    stalls_ = 0;
    return ++releases_ <= most_releases && retransform(&Objective::release_edges);
  }

 private:
  // When to stop.
  static constexpr int most_iterations = 100;
  /// In units of the stencil's aim. A Newton step that promises less than the first starts within a
  /// standard deviation of the top, and an iteration that gains less than the second has stalled.
  static constexpr double arrival_gain = 2, stall_gain = 0.5;
  static constexpr int most_stalls = 3;
  /// Iterates in a row whose mass is this many nats below the best are going down a funnel.
  static constexpr double clear_decline = 3;
  static constexpr int most_declines = 4;
  /// The top is preferred to an iterate whose mass is greater by these nats, which may be error.
  static constexpr double summit_preference = 1;
  /// Each coordinate may have two edges. Those of a joint constraint move, and are found again.
  static constexpr int spare_edge_searches = 4, most_releases = 6;

  // Bends, in units of the stencil's aim.
  /// Floors, so that a flat direction gives neither an endless step nor an endless axis.
  static constexpr double least_newton_bend = 1e-4, least_axis_bend = 0.02;
  /// Any flatter, and an axis was too short for its curvature to be believed.
  static constexpr double reliable_bend = 0.05;

  // The line search.
  /// Its first trial goes this many times a coordinate's size, or this far in its logarithm.
  static constexpr double first_reach = 1.5, first_log_reach = 3;
  /// A full step that gains more than this times its promise may gain more by going on.
  static constexpr double quadratic_gain = 1.05;
  /// Between trials that are short of the full step. The counts span 18 and 8 orders of magnitude.
  static constexpr double search_factor = 3;
  static constexpr int most_doublings = 60, most_cuts = 16;
  static constexpr double least_gain = 0.01;  ///< In nats, worth an evaluation.

  struct Newton {
    Vector step;
    double promised;  ///< The gain, if the objective is quadratic.
    bool reliable;    ///< The axes were already about right.
    bool concave;
  };

  /// Also turns the axes to the principal ones. Curvature of the wrong sign counts by its size,
  /// which leads away from saddles.
  Newton solve() {
    Vector bends = stencil_.bends(), slopes = stencil_.slopes();
    if (u_.size() <= dense_limit) {
      const Spectrum spectrum(stencil_.curvature(objective_, u_, height_));
      bends = spectrum.values;
      slopes = product(Matrix(spectrum.vectors.transpose()), slopes);
      stencil_.rotate(spectrum.vectors);
    }
    const bool concave = bends.minCoeff() > 0;
    bends = bends.cwiseAbs().cwiseMax(least_newton_bend * stencil_.aim());
    const Vector along = slopes.cwiseQuotient(bends);
    Newton newton{stencil_.displacement(along), along.dot(slopes) / 2,
                  bends.minCoeff() > reliable_bend * stencil_.aim(), concave};
    stencil_.rescale(
        bends.cwiseMax(least_axis_bend * stencil_.aim()));  // Longer axes grow by trial.
    return newton;
  }

  /// Moves to about the highest point along a step. It goes far only by way of points that gain,
  /// since a user's function may fail at absurd arguments.
  void search(const Vector& step, double promised) {
    Vector reach = first_reach * (u_.array().abs() + 1);
    for (const Bound& edge : objective_.bijector.bounds) reach[edge.index] = first_log_reach;
    double size = std::min(1.0, reach.cwiseQuotient(step.cwiseAbs()).minCoeff());
    double reached = objective_.height(u_ + size * step);
    if (reached > height_) {
      const bool as_promised = size == 1 && reached - height_ < quadratic_gain * promised;
      for (int doubling = 0; doubling < most_doublings && !as_promised; ++doubling) {
        const double next = size < 1 ? std::min(1.0, search_factor * size) : 2 * size;
        const double further = objective_.height(u_ + next * step);
        if (!(further > reached)) break;
        size = next;
        reached = further;
      }
    }
    for (int cut = 0; cut < most_cuts && !(reached > height_) && size * promised > least_gain;
         ++cut) {
      size /= search_factor;
      reached = objective_.height(u_ + size * step);
    }
    if (!(reached > height_)) return;
    u_ += size * step;
    height_ = reached;
  }

  bool retransform(bool (Objective::*change)(const Vector&)) {
    const Vector x = point(), slopes = objective_.bijector.slopes(x);
    const double log_density = height_ - objective_.bijector.log_jacobian(x.data());
    if (!(objective_.*change)(x)) return false;
    // Close to a new edge, the old axes would span many orders of magnitude.
    Vector factors = slopes.cwiseQuotient(objective_.bijector.slopes(x));
    const Vector reach = stencil_.shape().standard_deviations().cwiseProduct(factors);
    for (const Bound& edge : objective_.bijector.bounds) {
      factors[edge.index] /= std::max(1.0, reach[edge.index]);
    }
    stencil_.stretch(factors);
    u_ = objective_.bijector.unconstrained(x);
    height_ = log_density + objective_.bijector.log_jacobian(x.data());
    return true;
  }

  Objective objective_;
  Vector u_;
  double height_;
  Stencil stencil_;
  Peak best_;
  Index searches_left_;
  int iterations_ = 0, stalls_ = 0, declines_ = 0, releases_ = 0;
};

}  // namespace hastings
