#pragma once
#include <numbers>

#include "hastings/simd/lanes.hpp"

namespace hastings {

/// exp x for |x| <= 708, as if x were rounded once more. The minimax polynomial, whose error is
/// 3e-16, is split in two to shorten the chain of dependent products.
[[gnu::always_inline]] inline Real exp_moderate(Real x) {
  const Real rounded = fma(x, Real(std::numbers::log2e), Real(0x1.8p52));
  const Real r = fnma(rounded - 0x1.8p52, Real(std::numbers::ln2), x), t = r * r;
  const Real even = polynomial(t, 1., 0.49999999999998324, 0.041666666668137696,
                               0.001388888851599706, 2.4801931859440085e-05, 2.747678024768674e-07);
  const Real odd = polynomial(t, 1., 0.16666666666611507, 0.008333333370893413,
                              0.0001984118520141361, 2.7635006686824805e-06);
  return as_real(as_word(fma(r, odd, even)) + (as_word(rounded) << 52));
}

}  // namespace hastings
