#pragma once
#include "hastings/base/plan.hpp"
#include "hastings/linear/shape.hpp"

namespace hastings {

/// Maps bounded coordinates onto the whole line: by a logarithm if there is one edge, and by a
/// logit if there are two. `T` is `double` for one point and `Real` for a pack.
struct Warp {
  std::vector<Bound> edges;

  /// log |dx/du| at x, or -inf on an edge.
  template <class T>
  static T log_slope(const Bound& edge, T x) {
    using std::log;
    if (edge.high == infinity) return log(x - edge.low);
    if (edge.low == -infinity) return log(edge.high - x);
    return log((x - edge.low) * ((edge.high - x) / (edge.high - edge.low)));
  }

  template <class T>
  static T open(const Bound& edge, T x) {
    using std::log;
    if (edge.high == infinity) return log(x - edge.low);
    if (edge.low == -infinity) return -log(edge.high - x);
    return log((x - edge.low) / (edge.high - x));
  }

  template <class T>
  static T close(const Bound& edge, T u) {
    using std::abs, std::exp;
    if (edge.high == infinity) return edge.low + exp(u);
    if (edge.low == -infinity) return edge.high - exp(-u);
    const T gap = (edge.high - edge.low) / (1.0 + exp(abs(u)));  // To the nearer edge.
    return select(u < 0.0, T(edge.low + gap), T(edge.high - gap));
  }

  template <class T>
  T log_jacobian(const T* x) const {
    T sum(0.0);
    for (const Bound& edge : edges) sum += log_slope(edge, x[edge.index]);
    return sum;
  }

  /// Both directions work in place, and return log |dx/du|.
  template <class T>
  T open(T* x) const {
    const T at_x = log_jacobian(x);
    for (const Bound& edge : edges) x[edge.index] = open(edge, x[edge.index]);
    return at_x;
  }

  template <class T>
  T close(T* u) const {
    for (const Bound& edge : edges) u[edge.index] = close(edge, u[edge.index]);
    return log_jacobian(u);
  }

  /// Turns the gradient of a log density at x into that of the warped one, Jacobian included.
  template <class T>
  void open_gradient(const T* x, T* gradient) const {
    for (const auto& [i, low, high] : edges) {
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

  bool empty() const { return edges.empty(); }

  void describe(PlanEntry& entry) const {
    if (!empty()) entry.set("transformed", double(edges.size()));
  }

  Matrix opened(Matrix points) const;

  Matrix closed(Matrix points) const;

  /// dx/du for each coordinate, at x.
  Vector slopes(const Vector& x) const;

  /// To first order, the ellipsoid that `other` calls `theirs`. Its centre must be inside.
  Ellipsoid translate(const Ellipsoid& theirs, const Warp& other) const;

  void persist(Archive& archive) { archive(edges); }
};

/// The declared bounds of a block that are worth a transformation at these points, one in each
/// column. One that a point touches has no finite image; a very distant one would cost precision.
Warp usable_warp(const Space& space, const Block& block, const Matrix& points);

}  // namespace hastings
