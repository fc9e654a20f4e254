#pragma once
#include <functional>
#include <optional>

#include "hastings/density/target.hpp"
#include "hastings/graph/interpreter.hpp"

namespace hastings::graph {

/// The function that a graph stands for.
struct Original {
  /// Its value at a point that the graph leaves to it.
  std::function<double(std::span<const double>)> evaluate;
  /// Throws unless it agrees with `value`. `best` is the highest value audited so far.
  std::function<void(std::span<const double>, double value, double best)> audit;
};

/// A log density given by programs, whose outputs are the value, a flag that leaves the point to
/// the original function, and for the second program the gradient.
class GraphTarget {
 public:
  GraphTarget(Interpreter value, std::optional<Interpreter> gradient,
              std::optional<Original> original)
      : value_(std::move(value)), gradient_(std::move(gradient)), original_(std::move(original)) {}

  bool has_gradient() const { return gradient_.has_value(); }
  double cost() const { return value_.program().cost; }
  double gradient_cost() const { return gradient_ ? gradient_->program().cost / cost() : 1; }

  void evaluate(const Points& points, std::span<const Mask> active, std::span<Real> out) {
    for (Index pack = 0; pack < points.packs(); ++pack) {
      if (any(active[pack])) out[pack] = run(value_, points[pack], active[pack]);
    }
  }

  void evaluate(const Points& points, std::span<const Mask> active, std::span<Real> out,
                Points& gradients) {
    for (Index pack = 0; pack < points.packs(); ++pack) {
      if (none(active[pack])) continue;
      out[pack] = run(gradient_.value(), points[pack], active[pack]);
      std::copy_n(gradient_->output(2), points.dim(), gradients[pack].begin());
    }
  }

 private:
  Real run(Interpreter& interpreter, ConstCoordinates x, Mask active) {
    interpreter.run(x);
    Real value = *interpreter.output(0);
    if (!original_) return value;
    const Mask left = active & (*interpreter.output(1) != 0.0);
    if (any(left)) [[unlikely]] {
      for_each_lane(left, [&](Index lane) {
        // A diverging trajectory may leave the numbers, where no function is called.
        const std::vector<double> point = point_in_lane(x, lane);
        const bool finite = std::ranges::all_of(point, [](double v) { return std::isfinite(v); });
        set_lane(value, lane, finite ? original_->evaluate(point) : -infinity);
      });
    }
    if (++runs_ >= next_audit_) [[unlikely]] {
      audit(x, value, active & ~left);
    }
    return value;
  }

  /// Audits thin out geometrically. They follow counts and change no draw.
  void audit(ConstCoordinates x, Real value, Mask candidates) {
    for (const Real& coordinate : x) candidates = candidates & isfinite(coordinate);
    if (none(candidates)) return;
    Index turn = audits_++ % count_lanes(candidates);
    for_each_lane(candidates, [&](Index lane) {
      if (turn-- != 0) return;
      best_ = std::max(best_, lane_of(value, lane));
      original_->audit(point_in_lane(x, lane), lane_of(value, lane), best_);
    });
    next_audit_ = 2 * runs_;
  }

  Interpreter value_;
  std::optional<Interpreter> gradient_;
  std::optional<Original> original_;
  Index runs_ = 0, next_audit_ = 1, audits_ = 0;
  double best_ = -infinity;
};

}  // namespace hastings::graph
