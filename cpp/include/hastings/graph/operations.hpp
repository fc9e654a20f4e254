// The operations that a program may name. `hastings.graph.operations` in Python defines them.
#pragma once
#include <map>
#include <string>

#include "hastings/graph/algebra.hpp"
#include "hastings/graph/division.hpp"
#include "hastings/graph/least_squares.hpp"
#include "hastings/graph/spike_slab.hpp"
#include "hastings/graph/variates.hpp"
#include "hastings/special/tails.hpp"

namespace hastings::graph {

/// Picks the routine that suits a step's operands.
using Chooser = Routine (*)(const Step&);

template <bool brief = false, class Function>
Chooser mapped(Function) {
  constexpr size_t arity = std::invocable<Function, Real>         ? 1
                           : std::invocable<Function, Real, Real> ? 2
                                                                  : 3;
  return &Map<Function, arity, brief>::choose;
}

/// For functions too rare to deserve vector code.
template <Unary function>
Chooser unary_by_lane() {
  return mapped([](Real x) { return patched(x, Mask(true), function, x); });
}

template <Binary function>
Chooser binary_by_lane() {
  return mapped([](Real a, Real b) { return patched(a, Mask(true), function, a, b); });
}

template <double (*function)(double, double, double)>
void ternary_by_lane(const Step& step, const Frame& frame, Index count) {
  Real* out = frame.packs(step.out);
  for (Index i = 0; i < count; ++i) {
    const Real a = frame.at(step.in[0], i), b = frame.at(step.in[1], i),
               c = frame.at(step.in[2], i);
    for (Index lane = 0; lane < lanes; ++lane) {
      set_lane(out[i], lane, function(lane_of(a, lane), lane_of(b, lane), lane_of(c, lane)));
    }
  }
}

template <Routine routine>
Routine always(const Step&) {
  return routine;
}

[[gnu::noinline]] inline Real sine(Real x) { return sin(x); }
[[gnu::noinline]] inline Real cosine(Real x) { return cos(x); }

/// Truth is 1 and falsehood 0.
inline const std::map<std::string, Chooser>& operations() {
  static const std::map<std::string, Chooser> all{
      {"add", mapped<true>([](Real a, Real b) { return a + b; })},
      {"subtract", mapped<true>([](Real a, Real b) { return a - b; })},
      {"multiply", mapped<true>([](Real a, Real b) { return a * b; })},
      {"divide", mapped([](Real a, Real b) { return a / b; })},
      {"multiply_add", mapped<true>([](Real a, Real b, Real c) { return fma(a, b, c); })},
      {"square_gap", mapped<true>([](Real a, Real b) { return square(a - b); })},
      {"chain", mapped<true>([](Real a, Real b) { return only(a != 0.0, a * b); })},
      {"negative", mapped<true>([](Real x) { return -x; })},
      {"absolute", mapped([](Real x) { return abs(x); })},
      {"sign", mapped([](Real x) { return select(isnan(x), x, truth(x > 0.0) - truth(x < 0.0)); })},
      {"floor", mapped([](Real x) { return floor(x); })},
      {"rint", mapped([](Real x) { return nearbyint(x); })},
      {"sqrt", mapped([](Real x) { return sqrt(x); })},
      {"maximum", mapped<true>([](Real a, Real b) { return maximum(a, b); })},
      {"minimum", mapped<true>([](Real a, Real b) { return minimum(a, b); })},
      {"less", mapped([](Real a, Real b) { return truth(a < b); })},
      {"less_equal", mapped<true>([](Real a, Real b) { return truth(a <= b); })},
      {"equal", mapped([](Real a, Real b) { return truth(a == b); })},
      {"and", mapped([](Real a, Real b) { return a & b; })},
      {"or", mapped([](Real a, Real b) { return a | b; })},
      {"not", mapped([](Real x) { return truth(x == 0.0); })},
      {"where", mapped<true>([](Real c, Real a, Real b) { return select(c == 0.0, b, a); })},
      {"or_else", mapped<true>([](Real a, Real b) { return select(isnan(a), b, a); })},
      {"exp", mapped([](Real x) { return exponential(x); })},
      {"log", mapped([](Real x) { return logarithm(x); })},
      {"log1p", mapped([](Real x) { return log_one_plus(x); })},
      {"log1p_square", mapped([](Real x) { return log_one_plus_square(x); })},
      {"log1p_remainder", mapped([](Real x) { return special::log1p_remainder(x); })},
      {"log_poisson_peak", mapped([](Real k) { return log_poisson_peak(k); })},
      {"power", mapped([](Real a, Real b) { return power(a, b); })},
      {"gap", mapped<true>([](Real a, Real b) { return only(a != b, a - b); })},
      {"decay", mapped([](Real x) { return exponential(-abs(x)); })},
      {"logistic",
       mapped([](Real x, Real e) { return select(x < 0.0, e, Real(1.0)) / (1.0 + e); })},
      {"logaddexp",
       mapped([](Real a, Real b, Real e) { return max(a, b) + log_one_plus_fraction(e); })},
      {"gammaln", mapped([](Real x) { return log_gamma(x); })},
      {"sin", mapped([](Real x) { return sine(x); })},
      {"cos", mapped([](Real x) { return cosine(x); })},
      {"tanh", mapped([](Real x) { return tanh(x); })},
      {"tan", unary_by_lane<std::tan>()},
      {"sinh", unary_by_lane<std::sinh>()},
      {"cosh", unary_by_lane<std::cosh>()},
      {"arcsin", unary_by_lane<std::asin>()},
      {"arccos", unary_by_lane<std::acos>()},
      {"arctan", unary_by_lane<std::atan>()},
      {"arcsinh", unary_by_lane<std::asinh>()},
      {"arccosh", unary_by_lane<std::acosh>()},
      {"arctanh", unary_by_lane<std::atanh>()},
      {"expm1", unary_by_lane<std::expm1>()},
      {"log2", unary_by_lane<std::log2>()},
      {"log10", unary_by_lane<std::log10>()},
      {"cbrt", unary_by_lane<std::cbrt>()},
      {"erf", unary_by_lane<std::erf>()},
      {"erfc", unary_by_lane<std::erfc>()},
      {"gamma", unary_by_lane<std::tgamma>()},
      {"digamma", unary_by_lane<special::digamma>()},
      {"log_poisson_peak_slope", unary_by_lane<special::log_poisson_peak_slope>()},
      {"log_ndtr", unary_by_lane<special::log_ndtr>()},
      {"log_gamma_below", always<ternary_by_lane<special::log_gamma_below>>},
      {"log_gamma_above", always<ternary_by_lane<special::log_gamma_above>>},
      {"log_beta_below", always<ternary_by_lane<special::log_beta_below>>},
      {"arctan2", binary_by_lane<std::atan2>()},
      {"hypot", binary_by_lane<std::hypot>()},
      {"remainder", binary_by_lane<floored_remainder>()},
      {"floor_divide", binary_by_lane<floored_quotient>()},
      {"sum", always<sum>},
      {"dot", specialised<Dot>},
      {"sum_log", always<sum_log>},
      {"sum_log1p", always<sum_log1p>},
      {"sum_log1p_square", always<sum_log1p_square>},
      {"sum_logaddexp", specialised<SumLogAddExp>},
      {"copy", always<copy>},
      {"gather", always<gather>},
      {"scatter", always<scatter>},
      {"scatter_maximum", always<scatter_maximum>},
      {"take", always<take>},
      {"put", always<put>},
      {"search", always<search>},
      {"cumsum", always<cumsum>},
      {"matvec", always<matvec>},
      {"vecmat", always<vecmat>},
      {"matmul", always<matmul>},
      {"cholesky", always<cholesky>},
      {"absorb_rows", always<absorb_rows>},
      {"substitute", always<substitute>},
      {"lu", always<lu>},
      {"solve", always<solve>},
      {"normal_variates", always<normal_variates>},
      {"uniform_variates", always<uniform_variates>},
      {"log_gamma_variates", always<log_gamma_variates>},
      {"select_effects", always<select_effects>},
  };
  return all;
}

}  // namespace hastings::graph
