#pragma once
#include <algorithm>
#include <memory>

#include "hastings/base/plan.hpp"
#include "hastings/linear/matrix.hpp"

namespace hastings {

/// A change of coordinates that undoes the way one coordinate, the driver, shifts and stretches
/// the others. It turns a banana or a funnel into a ball.
///
/// With z = whitening (u - centre) and t = z[driver], each other z[i] loses a quadratic in t and
/// is divided by the exponential of a broken line in t. The tails of t itself are drawn in, so that
/// proposals go further down a neck than any chain has yet been.
struct Bend {
  struct Response {
    double level = 0, slope = 0, curve = 0;                 ///< Of the mean.
    double log_scale = 0, scale_slope = 0, scale_kink = 0;  ///< Of the log standard deviation.
  };

  Index driver;
  Vector centre;
  RowMatrix whitening, colouring;  ///< Lower triangular, and inverse to each other.
  double lowest, highest;          ///< Beyond these t the mean goes straight and the scale flat.
  std::vector<Response> responses;

  /// The way along the driver, -1 or 1, in which some coordinate narrows sharply; or 0.
  double neck() const {
    const auto steepness = [](const Response& r) { return std::abs(r.scale_slope); };
    const double slope = std::ranges::max(responses, {}, steepness).scale_slope;
    return std::abs(slope) > 0.55 ? std::copysign(1.0, -slope) : 0;
  }

  /// Both directions work in place, and return log |du/dz| up to a constant.
  template <class T>
  T unconstrain(T* u) const {
    using std::exp, std::sqrt;
    for (Index i = 0; i < centre.size(); ++i) u[i] -= centre[i];
    multiply(whitening, u);
    const T log_jacobian =
        for_each_response(u, [](T& z, T mean, T log_scale) { z = (z - mean) * exp(-log_scale); });
    u[driver] *= sqrt(2.0 / (1.0 + widening(u[driver])));
    return log_jacobian;
  }

  template <class T>
  T constrain(T* z) const {
    using std::exp, std::sqrt;
    z[driver] *= sqrt(1.0 + square(z[driver] / knee));
    const T log_jacobian =
        for_each_response(z, [](T& r, T mean, T log_scale) { r = mean + r * exp(log_scale); });
    multiply(colouring, z);
    for (Index i = 0; i < centre.size(); ++i) z[i] += centre[i];
    return log_jacobian;
  }

  void persist(Archive& archive) {
    archive(driver, centre, whitening, colouring, lowest, highest, responses);
  }

 private:
  static constexpr double knee = 2;

  /// 1 + 2 (z / knee)^2, where t = z sqrt(1 + (z / knee)^2).
  template <class T>
  static T widening(T t) {
    using std::sqrt;
    return sqrt(1.0 + square(2.0 * t / knee));
  }

  template <class T>
  static void multiply(const RowMatrix& lower, T* x) {
    for (Index i = lower.rows() - 1; i >= 0; --i) {
      x[i] *= lower(i, i);
      for (Index j = 0; j < i; ++j) x[i] += lower(i, j) * x[j];
    }
  }

  template <class T, class Apply>
  T for_each_response(T* z, Apply apply) const {
    using std::abs, std::log, std::max, std::min;
    const T t = z[driver], held = min(max(t, T(lowest)), T(highest));
    T log_jacobian = 0.5 * log(2.0 * square(widening(t)) / (1.0 + widening(t)));
    for (Index i = 0; i < centre.size(); ++i) {
      if (i == driver) continue;
      const Response& r = responses[i];
      const T log_scale = r.log_scale + r.scale_slope * held + r.scale_kink * abs(held);
      apply(z[i], r.level + r.slope * t + r.curve * held * (2.0 * t - held), log_scale);
      log_jacobian += log_scale;
    }
    return log_jacobian;
  }
};

/// Bends applied one after another.
struct Bends {
  std::shared_ptr<const std::vector<Bend>> layers = std::make_shared<const std::vector<Bend>>();

  bool empty() const { return layers->empty(); }
  bool has_neck() const {
    return std::ranges::any_of(*layers, [](const Bend& bend) { return bend.neck() != 0; });
  }

  template <class T>
  T unconstrain(T* u) const {
    T log_jacobian(0.0);
    for (const Bend& bend : *layers) log_jacobian += bend.unconstrain(u);
    return log_jacobian;
  }

  template <class T>
  T constrain(T* z) const {
    T log_jacobian(0.0);
    for (auto bend = layers->rbegin(); bend != layers->rend(); ++bend)
      log_jacobian += bend->constrain(z);
    return log_jacobian;
  }

  void describe(PlanEntry& entry) const {
    if (!empty()) entry.set("bends", double(layers->size()));
  }

  void persist(Archive& archive) { archive(layers); }
};

}  // namespace hastings
