// Functions of packs that follow NumPy at infinities and NaN. Each has a short path for ordinary
// arguments, and no lane's result depends on what the other lanes hold.
#pragma once
#include "hastings/random/transforms.hpp"
#include "hastings/simd/exponential.hpp"
#include "hastings/special/gamma.hpp"

namespace hastings::graph {

inline constexpr double least_normal = std::numeric_limits<double>::min();

using Unary = double (*)(double);
using Binary = double (*)(double, double);

/// `value`, with `function(x)` in the lanes of `mask`.
[[gnu::noinline]] inline Real patched(Real value, Mask mask, Unary function, Real x) {
  for_each_lane(mask, [&](Index lane) { set_lane(value, lane, function(lane_of(x, lane))); });
  return value;
}

[[gnu::noinline]] inline Real patched(Real value, Mask mask, Binary function, Real a, Real b) {
  for_each_lane(mask, [&](Index lane) {
    set_lane(value, lane, function(lane_of(a, lane), lane_of(b, lane)));
  });
  return value;
}

inline Real truth(Mask mask) { return only(mask, Real(1.0)); }
inline Mask is_positive_normal(Real x) { return (x >= least_normal) & (x < infinity); }
inline Real maximum(Real a, Real b) { return select((a > b) | isnan(a), a, b); }
inline Real minimum(Real a, Real b) { return select((a < b) | isnan(a), a, b); }

/// exp x for |x| > 708, by a last product that may underflow or overflow.
[[gnu::noinline]] inline Real exp_extreme(Real x) {
  if (none(abs(x + 727.0) < 19.0) && all(x <= 708.0)) return 0.0;
  const Real shift = select(x < 0.0, Real(-40.0), Real(40.0));
  const Real factor = select(x < 0.0, Real(4.248354255291589e-18), Real(2.3538526683702e17));
  return select(isnan(x), x, factor * exp_moderate(clip(x - shift, Real(-708.0), Real(708.0))));
}

[[gnu::always_inline]] inline Real exponential(Real x) {
  const Mask usual = abs(x) <= 708.0;
  const Real value = exp_moderate(x);
  if (all(usual)) [[likely]] {
    return value;
  }
  return select(usual, value, exp_extreme(x));
}

[[gnu::always_inline]] inline Real logarithm(Real x) {
  const Mask usual = is_positive_normal(x);
  const Real value = log_positive(x);
  if (all(usual)) [[likely]] {
    return value;
  }
  return patched(select(usual, value, Real(not_a_number)), ~usual & (x >= 0.0), std::log, x);
}

/// The second term restores what rounding took from 1 + x.
[[gnu::always_inline]] inline Real log_one_plus(Real x) {
  const Real sum = 1.0 + x;
  return logarithm(sum) + only(is_positive_normal(sum), (x - (sum - 1.0)) / sum);
}

/// log(1 + x) for x from 0 to 1, or NaN.
[[gnu::always_inline]] inline Real log_one_plus_fraction(Real x) {
  const Real halved = truth(x > std::numbers::sqrt2 - 1);
  return fma(halved, Real(std::numbers::ln2), log_of_ratio((x - halved) / (x + 2.0 + halved)));
}

/// Whole exponents go to the standard library, which gives exact powers of integers.
inline Real power(Real a, Real b) {
  const Real exponent = b * log_positive(a);
  const Mask usual = is_positive_normal(a) & (abs(exponent) <= 708.0) & (b != floor(b));
  const Real value = exp_moderate(exponent);
  return all(usual) ? value : patched(value, ~usual, std::pow, a, b);
}

/// log(1 + x^2), even where the square overflows.
inline Real log_one_plus_square(Real x) {
  const Real value = log_one_plus(x * x);
  const Mask overflowed = value == infinity;
  return none(overflowed) ? value : select(overflowed, 2.0 * logarithm(abs(x)), value);
}

/// Stirling's series, after eight steps of the recurrence if x is small.
inline Real log_gamma(Real x) {
  const Mask usual = (x > 1e-300) & (x < 1e300), small = x < special::stirling_start;
  const Real u = x * (x + 7.0), z = x + only(small, Real(8.0));
  const Real steps = select(small, u * (u + 6.0) * (u + 10.0) * (u + 12.0), Real(1.0));
  const Real stirling = (z - 0.5) * log_positive(z) - z + special::log_root_two_pi +
                        special::stirling_series(1.0 / z);
  const Real value = only((x != 1.0) & (x != 2.0), stirling - log_positive(steps));
  const Unary exact = [](double v) { return std::isinf(v) ? v : special::log_gamma(v); };
  return all(usual) ? value : patched(value, ~usual, exact, x);
}

/// As `special::log_poisson_peak`.
inline Real log_poisson_peak(Real k) {
  const Real log_k = logarithm(select(k == 0.0, Real(1.0), k));
  const Real value = -0.5 * log_k - special::log_root_two_pi - special::stirling_series(1.0 / k);
  const Mask small = k < special::stirling_start;
  return none(small) ? value : select(small, k * log_k - k - log_gamma(k + 1.0), value);
}

}  // namespace hastings::graph
