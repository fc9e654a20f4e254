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
  Climb(Terrain terrain, const Vector& x)
      : terrain_(std::move(terrain)),
        u_(terrain_.bijector.unconstrained(x)),
        height_(terrain_.height(u_)),
        stencil_(first_stencil(terrain_, u_, height_)),
        best_{terrain_.bijector, {u_, stencil_.shape()}},
        searches_left_(2 * x.size() + 4) {
    terrain_.outside.reset();
  }

  const Peak& peak() const { return best_; }
  Vector point() const { return terrain_.bijector.constrained(u_); }

  /// One iteration. False once there is nothing more to gain.
  bool advance() {
    if (!std::isfinite(height_) || ++iterations_ > most_iterations) return false;
    do {
      if (terrain_.outside && searches_left_-- > 0) retransform(&Terrain::find_edges);
      terrain_.outside.reset();
    } while (!stencil_.measure(terrain_, u_, height_, searches_left_ > 0));

    const double before = height_;
    if (iterations_ == 1 && stencil_.slopes().norm() > 30 * stencil_.aim()) {
      sweep();
      return true;
    }
    const Newton newton = solve();
    const double tolerance = 2 * stencil_.aim();
    const Shape shape = stencil_.shape();
    const double log_mass = height_ + shape.log_determinant();
    const bool arrived = newton.promised < tolerance && newton.reliable;
    if (log_mass > best_.log_mass - (arrived ? 1 : 0)) {
      best_ = {terrain_.bijector, {u_, shape}, log_mass, arrived && newton.concave};
    }
    declines_ = log_mass < best_.log_mass - 3 ? declines_ + 1 : 0;
    search(newton.step, newton.promised);
    if (best_.summit && arrived) best_.ellipsoid.centre = u_;
    stalls_ = height_ - before < tolerance / 4 ? stalls_ + 1 : 0;
    if (declines_ == 4) return false;
    if (!arrived && stalls_ < 3) return true;
    stalls_ = 0;
    return ++releases_ <= 6 && retransform(&Terrain::release_edges);
  }

 private:
  static constexpr int most_iterations = 100;

  struct Newton {
    Vector step;
    double promised;  ///< The gain, if the terrain is quadratic.
    bool reliable;    ///< The axes were already about right.
    bool concave;
  };

  /// Also turns the axes to the principal ones. Curvature of the wrong sign counts by its size,
  /// which leads away from saddles.
  Newton solve() {
    Vector bends = stencil_.bends(), slopes = stencil_.slopes();
    if (u_.size() <= dense_limit) {
      const Spectrum spectrum(stencil_.curvature(terrain_, u_, height_));
      bends = spectrum.values;
      slopes = product(Matrix(spectrum.vectors.transpose()), slopes);
      stencil_.rotate(spectrum.vectors);
    }
    const bool concave = bends.minCoeff() > 0;
    bends = bends.cwiseAbs().cwiseMax(1e-4 * stencil_.aim());
    const Vector along = slopes.cwiseQuotient(bends);
    Newton newton{stencil_.displacement(along), along.dot(slopes) / 2,
                  bends.minCoeff() > 0.05 * stencil_.aim(), concave};
    stencil_.rescale(bends.cwiseMax(0.02 * stencil_.aim()));  // Longer axes grow by trial.
    return newton;
  }

  /// Searches along each axis in turn, steepest first. From a wild start this finds the orders
  /// of magnitude, which Newton steps would gain one at a time.
  void sweep() {
    const Vector bends = stencil_.bends().cwiseAbs().cwiseMax(1e-2 * stencil_.aim());
    const Vector along = stencil_.slopes().cwiseQuotient(bends);
    const Vector promised = along.cwiseProduct(stencil_.slopes()) / 2;
    for (Index k = 0; k < u_.size(); ++k) {
      if (promised[k] < 10) continue;
      search(stencil_.displacement(along[k] * Vector::Unit(u_.size(), k)), promised[k]);
    }
  }

  /// Moves to about the highest point along a step. It goes far only by way of points that gain,
  /// since a user's function may fail at absurd arguments.
  void search(const Vector& step, double promised) {
    Vector reach = 1.5 * (u_.array().abs() + 1);
    for (const Bound& edge : terrain_.bijector.bounds) reach[edge.index] = 3;
    double size = std::min(1.0, reach.cwiseQuotient(step.cwiseAbs()).minCoeff());
    double reached = terrain_.height(u_ + size * step);
    if (reached > height_) {
      const bool as_promised = size == 1 && reached - height_ < 1.05 * promised;
      for (int doubling = 0; doubling < 60 && !as_promised; ++doubling) {
        const double next = size < 1 ? std::min(1.0, 3 * size) : 2 * size;
        const double further = terrain_.height(u_ + next * step);
        if (!(further > reached)) break;
        size = next;
        reached = further;
      }
    }
    for (int cut = 0; cut < 16 && !(reached > height_) && size * promised > 1e-2; ++cut) {
      size /= 3;
      reached = terrain_.height(u_ + size * step);
    }
    if (!(reached > height_)) return;
    u_ += size * step;
    height_ = reached;
  }

  bool retransform(bool (Terrain::*change)(const Vector&)) {
    const Vector x = point(), slopes = terrain_.bijector.slopes(x);
    const double log_density = height_ - terrain_.bijector.log_jacobian(x.data());
    if (!(terrain_.*change)(x)) return false;
    // Close to a new edge, the old axes would span many orders of magnitude.
    Vector factors = slopes.cwiseQuotient(terrain_.bijector.slopes(x));
    const Vector reach = stencil_.shape().standard_deviations().cwiseProduct(factors);
    for (const Bound& edge : terrain_.bijector.bounds) {
      factors[edge.index] /= std::max(1.0, reach[edge.index]);
    }
    stencil_.stretch(factors);
    u_ = terrain_.bijector.unconstrained(x);
    height_ = log_density + terrain_.bijector.log_jacobian(x.data());
    return true;
  }

  Terrain terrain_;
  Vector u_;
  double height_;
  Stencil stencil_;
  Peak best_;
  Index searches_left_;
  int iterations_ = 0, stalls_ = 0, declines_ = 0, releases_ = 0;
};

}  // namespace hastings
