#pragma once
#include <concepts>
#include <utility>

#include "hastings/proposals/proposal.hpp"

namespace hastings {

/// A function g of the Hastings ratio r, taken as log r, with g(r) = r g(1/r) and g at most 1.
template <class A>
concept BalancingRule = requires(A rule, Real log_ratio, Mask active) {
  { rule.probability(log_ratio, active) } -> std::convertible_to<Real>;
};

/// min(1, r). No balancing function accepts more often (Peskun, 1973).
struct Metropolis {
  Real probability(Real log_ratio, Mask) const { return metropolis_rate(log_ratio); }
};

/// r / (1 + r)
struct Barker {
  Real probability(Real log_ratio, Mask) const { return 1.0 / (1.0 + exp(-log_ratio)); }
};

/// Any `double g(double r)` with 0 <= g(r) <= r on [0, 1]. Above 1 it is extended by
/// g(r) = r g(1/r), so balance holds by construction and r never overflows.
template <class Function>
struct Balancing {
  Function g;

  Real probability(Real log_ratio, Mask active) {
    constexpr double flat_beyond = 600;
    const Real below_one = exp(-abs(min(log_ratio, Real(flat_beyond))));
    Real value(0.0);
    for_each_lane(active, [&](Index i) { set_lane(value, i, double(g(lane_of(below_one, i)))); });
    return select(log_ratio > 0.0, value / below_one, value);
  }
};

template <class Function>
Balancing(Function) -> Balancing<Function>;

/// Any `double alpha(x, y)`. Detailed balance is the caller's business.
template <class Function>
struct GeneralAcceptance {
  Function alpha;

  template <class State>
  Real probability(std::span<const State> x, std::span<const State> y, Real, Mask active) {
    Real value(0.0);
    for_each_lane(active, [&](Index i) {
      if constexpr (std::same_as<State, Real>) {
        set_lane(value, i, double(alpha(point_in_lane(x, i), point_in_lane(y, i))));
      } else {
        set_lane(value, i, double(alpha(x[i], y[i])));
      }
    });
    return value;
  }
};

template <class Function>
GeneralAcceptance(Function) -> GeneralAcceptance<Function>;

template <class Rule, class States>
Real apply_rule(Rule& rule, States x, States y, Real log_ratio, Mask active) {
  if constexpr (BalancingRule<Rule>) {
    return rule.probability(log_ratio, active);
  } else {
    return rule.probability(x, y, log_ratio, active);
  }
}

/// The probability of accepting, given the logarithms of f(y) q(y, x) and of f(x) q(x, y).
/// `rule(log_ratio, lanes)` is asked only where both are positive. Otherwise a zero denominator
/// accepts, which lets a chain find the support, and a zero or undefined numerator rejects.
template <class Rule>
[[gnu::always_inline]] inline Real acceptance_probability(Real log_numerator, Real log_denominator,
                                                          Mask active, Rule&& rule) {
  const Mask outside = active & (log_denominator == -infinity);
  const Mask regular = (active ^ outside) & (log_numerator > -infinity);
  const Real probability = rule(log_numerator - log_denominator, regular);
  return select(regular, probability, only(outside, 1.0));
}

/// The same by Metropolis's rule.
[[gnu::always_inline]] inline Real acceptance_probability(Real log_numerator, Real log_denominator,
                                                          Mask active) {
  return acceptance_probability(log_numerator, log_denominator, active,
                                [](Real log_ratio, Mask) { return metropolis_rate(log_ratio); });
}

}  // namespace hastings
