#pragma once
#include "hastings/base/plan.hpp"
#include "hastings/linear/shape.hpp"

namespace hastings {

/// Maps bounded coordinates onto the whole line: by a logarithm if there is one bound, and by a
/// logit if there are two. `T` is `double` for one point and `Real` for a pack.
struct Bijector {
  std::vector<Bound> bounds;

  /// log |dx/du| at x, or -inf on a bound.
  template <class T>
  static T log_slope(const Bound& bound, T x) {
    using std::log;
    if (bound.high == infinity) return log(x - bound.low);
    if (bound.low == -infinity) return log(bound.high - x);
    return log((x - bound.low) * ((bound.high - x) / (bound.high - bound.low)));
  }

  template <class T>
  static T unconstrain(const Bound& bound, T x) {
    using std::log;
    if (bound.high == infinity) return log(x - bound.low);
    if (bound.low == -infinity) return -log(bound.high - x);
    return log((x - bound.low) / (bound.high - x));
  }

  template <class T>
  static T constrain(const Bound& bound, T u) {
    using std::abs, std::exp;
    if (bound.high == infinity) return bound.low + exp(u);
    if (bound.low == -infinity) return bound.high - exp(-u);
    const T gap = (bound.high - bound.low) / (1.0 + exp(abs(u)));  // To the nearer edge.
    return select(u < 0.0, T(bound.low + gap), T(bound.high - gap));
  }

  template <class T>
  T log_jacobian(const T* x) const {
    T sum(0.0);
    for (const Bound& bound : bounds) sum += log_slope(bound, x[bound.index]);
    return sum;
  }

  /// Both directions work in place, and return log |dx/du|.
  template <class T>
  T unconstrain(T* x) const {
    const T at_x = log_jacobian(x);
    for (const Bound& bound : bounds) x[bound.index] = unconstrain(bound, x[bound.index]);
    return at_x;
  }

  template <class T>
  T constrain(T* u) const {
    for (const Bound& bound : bounds) u[bound.index] = constrain(bound, u[bound.index]);
    return log_jacobian(u);
  }

  /// Turns the gradient of a log density at x into that of the transformed one, Jacobian included.
  template <class T>
  void unconstrain_gradient(const T* x, T* gradient) const {
    for (const auto& [i, low, high] : bounds) {
      if (high == infinity) {
        gradient[i] = gradient[i] * (x[i] - low) + 1.0;
      } else if (low == -infinity) {
        gradient[i] = gradient[i] * (high - x[i]) - 1.0;
      } else {
        const T below = x[i] - low, above = high - x[i];
        gradient[i] = (gradient[i] * below * above + (above - below)) / (high - low);
      }
    }
  }

  bool empty() const { return bounds.empty(); }

  void describe(PlanEntry& entry) const {
    if (!empty()) entry.set("transformed", double(bounds.size()));
  }

  Matrix unconstrained(Matrix points) const;

  Matrix constrained(Matrix points) const;

  /// dx/du for each coordinate, at x.
  Vector slopes(const Vector& x) const;

  /// To first order, the ellipsoid that `other` calls `theirs`. Its centre must be inside.
  Ellipsoid translate(const Ellipsoid& theirs, const Bijector& other) const;

  void persist(Archive& archive) { archive(bounds); }
};

/// The declared bounds of a block that are worth a transformation at these points, one in each
/// column. One that a point touches has no finite image; a very distant one would cost precision.
Bijector usable_bijector(const Space& space, const Block& block, const Matrix& points);

}  // namespace hastings
