// From random bits to variates, without branches or tables. The arguments have known ranges, so
// short Chebyshev fits (error under 1e-13) take the place of the general log, sin and cos.
#pragma once
#include <numbers>

#include "hastings/simd/lanes.hpp"

namespace hastings {

/// Uniform on [1, 2), from the high 52 bits.
inline Real to_unit_octave(Word bits) { return as_real((bits >> 12) | as_word(Real(1.0))); }

/// Uniform on (0, 1): the midpoints of 2^52 equal cells.
inline Real to_uniform(Word bits) { return to_unit_octave(bits) - (1.0 - 0x1p-53); }

/// `value`, negated where the lowest bit is set.
inline Real with_random_sign(Real value, Word bits) { return value ^ as_real(bits << 63); }

/// log((1 + s) / (1 - s)), for a ratio within a factor sqrt(2) of 1.
[[gnu::always_inline]] inline Real log_of_ratio(Real s) {
  return s * polynomial(s * s, 2.0000000000000004, 0.6666666666655292, 0.40000000061741614,
                        0.2857141602110767, 0.22223434547517906, 0.18121934431215214,
                        0.16837659970680488);
}

/// log x for positive normal numbers.
[[gnu::always_inline]] inline Real log_positive(Real x) {
  const Word root_half = as_word(Real(std::numbers::sqrt2 / 2));
  const Word shifted = as_word(x) + (as_word(Real(1.0)) - root_half);
  const Real exponent = as_real((shifted >> 52) | as_word(Real(0x1p52))) - (0x1p52 + 1023);
  const Real mantissa = as_real((shifted & Word((std::uint64_t{1} << 52) - 1)) + root_half);
  return exponent * std::numbers::ln2 + log_of_ratio((mantissa - 1.0) / (mantissa + 1.0));
}

[[gnu::always_inline]] inline Real to_exponential(Word bits) {
  return -log_positive(to_uniform(bits));
}

/// Box and Muller (1958). The angle lies within 45 degrees of a diagonal, and two bits choose the
/// quadrant, so each result is exactly symmetric. `radius` is the root of an exponential variate.
[[gnu::always_inline]] inline void to_normal_pair(Real radius, Word bits, Real& first,
                                                  Real& second) {
  const Real turn = to_unit_octave(bits) - 1.5;  // In right angles.
  const Real t = turn * turn;
  const Real sine =
      turn * polynomial(t, 1.57079632679489, -0.645964097504309, 0.07969262615574603,
                        -0.004681752591458209, 0.00016042926504495616, -3.556386260704784e-06);
  const Real cosine =
      polynomial(t, 0.9999999999999444, -1.2337005501201592, 0.25366950715370434,
                 -0.020863468002244645, 0.0009191617369539572, -2.4850963357813638e-05);
  first = with_random_sign(radius * (cosine + sine), bits);
  second = with_random_sign(radius * (cosine - sine), bits >> 1);
}

}  // namespace hastings
