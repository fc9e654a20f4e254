// The contract between kernels and log densities. Each batch of chains works on its own copy of
// a target, so a target may keep scratch space, and should share large data between its copies.
#pragma once
#include <concepts>
#include <stdexcept>
#include <utility>

#include "hastings/density/costs.hpp"
#include "hastings/simd/points.hpp"

namespace hastings {

/// Fills `out` in the lanes that are `active`. Other lanes hold anything, going in or coming out.
template <class T, class States = Points>
concept BatchTarget = requires(T target, const States& points, std::span<const Mask> active,
                               std::span<Real> out) { target.evaluate(points, active, out); };

/// Computes the log density in all lanes of one pack.
template <class T>
concept LaneTarget = requires(T target, ConstCoordinates x) {
  { target.log_density(x) } -> std::convertible_to<Real>;
};

/// Also computes log f(x with coordinate i at `value`) - log f(x), for less than two whole
/// evaluations. Kernels on one coordinate then ask for nothing else.
template <class T>
concept LocalTarget = requires(T target, ConstCoordinates x, Index i, Real value) {
  { target.change(x, i, value) } -> std::convertible_to<Real>;
};

template <class T>
bool knows_changes(const T& target) {
  if constexpr (requires { target.knows_changes(); }) {
    return target.knows_changes();
  } else {
    return LocalTarget<T>;
  }
}

/// Also fills `gradient`, which may hold anything where the log density is not finite.
template <class T>
concept LaneGradientTarget = requires(T target, ConstCoordinates x, Coordinates gradient) {
  { target.log_density(x, gradient) } -> std::convertible_to<Real>;
};

/// The same for a batch. `gradients` has the shape of `points`.
template <class T>
concept BatchGradientTarget =
    requires(T target, const Points& points, std::span<const Mask> active, std::span<Real> out,
             Points& gradients) { target.evaluate(points, active, out, gradients); };

template <class T>
concept DifferentiableTarget = LaneGradientTarget<T> || BatchGradientTarget<T>;

/// What a target says of itself through `has_gradient()`, `gradient_cost()` and `cost()`, each of
/// which is optional.
template <class T>
Costs costs_of(const T& target) {
  if constexpr (requires { target.costs(); }) return target.costs();
  Costs costs{.has_gradient = DifferentiableTarget<T>};
  if constexpr (requires { target.has_gradient(); }) costs.has_gradient &= target.has_gradient();
  if constexpr (requires { target.gradient_cost(); }) costs.gradient = target.gradient_cost();
  if constexpr (requires { target.cost(); }) costs.value = target.cost();
  return costs;
}

template <class T>
void evaluate(T& target, const Points& points, std::span<const Mask> active, std::span<Real> out,
              Points& gradients) {
  if constexpr (BatchGradientTarget<T>) {
    target.evaluate(points, active, out, gradients);
  } else if constexpr (LaneGradientTarget<T>) {
    for (Index pack = 0; pack < points.packs(); ++pack) {
      if (any(active[pack])) out[pack] = target.log_density(points[pack], gradients[pack]);
    }
  } else {
    throw std::logic_error("This target has no gradient.");
  }
}

template <class T, class States>
void evaluate(T& target, const States& points, std::span<const Mask> active, std::span<Real> out) {
  if constexpr (BatchTarget<T, States>) {
    target.evaluate(points, active, out);
  } else {
    static_assert(LaneTarget<T>, "Wrap a function in hastings::Pointwise or hastings::Lanewise.");
    for (Index pack = 0; pack < points.packs(); ++pack) {
      if (any(active[pack])) out[pack] = target.log_density(points[pack]);
    }
  }
}

/// A target from `Real f(std::span<const Real> x)`, which computes several chains at once.
template <class Function>
struct Lanewise {
  Function function;
  Real log_density(ConstCoordinates x) { return function(x); }
};

/// A target from `double f(std::span<const double> x)`, or from `double f(const State&)`.
template <class Function>
class Pointwise {
 public:
  explicit Pointwise(Function function) : function_(std::move(function)) {}

  template <class States>
  void evaluate(const States& points, std::span<const Mask> active, std::span<Real> out) {
    for (Index pack = 0; pack < points.packs(); ++pack) {
      for_each_lane(active[pack], [&](Index lane) {
        set_lane(out[pack], lane, double(function_(state_in(points[pack], lane))));
      });
    }
  }

 private:
  std::span<const double> state_in(ConstCoordinates x, Index lane) {
    point_.resize(x.size());
    read_lane(x, lane, point_.data());
    return point_;
  }

  template <class State>
  const State& state_in(std::span<const State> states, Index lane) {
    return states[lane];
  }

  Function function_;
  std::vector<double> point_;
};

template <class Function>
Lanewise(Function) -> Lanewise<Function>;

}  // namespace hastings
