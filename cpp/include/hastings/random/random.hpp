#pragma once
#include <algorithm>
#include <array>

#include "hastings/random/transforms.hpp"
#include "hastings/random/xoshiro.hpp"

namespace hastings {

/// The random streams of a pack of chains. What a chain draws depends on the seed and on its own
/// number, not on its lane, its neighbours or the width of the register.
class Random {
 public:
  Random() = default;  ///< To be read into.
  Random(std::uint64_t seed, Index first_chain) {
    for (Index lane = 0; lane < lanes; ++lane) {
      const auto stream = seed_stream(seed, first_chain + lane);
      for (int i = 0; i < 4; ++i) set_lane(bits_.state[i], lane, stream.state[i]);
    }
  }

  /// Each lane from a seed of its own.
  explicit Random(Word seeds) {
    for (Index lane = 0; lane < lanes; ++lane) {
      const auto stream = seed_stream(lane_of(seeds, lane), 0);
      for (int i = 0; i < 4; ++i) set_lane(bits_.state[i], lane, stream.state[i]);
    }
  }

  Word bits() { return bits_(); }
  Real uniform() { return to_uniform(bits_()); }
  Real exponential() { return to_exponential(bits_()); }

  Real normal() {
    if (next_normal_ == reserve) refill();
    return normals_[next_normal_++];
  }

  void fill_uniform(Coordinates out) {
    Xoshiro<Word> bits = bits_;  // A copy can stay in registers.
    for (Real& value : out) value = to_uniform(bits());
    bits_ = bits;
  }

  void fill_normal(Coordinates out) {
    while (!out.empty()) {
      if (next_normal_ == reserve) refill();
      const int count = int(std::min<size_t>(out.size(), reserve - next_normal_));
      for (int i = 0; i < count; ++i) out[i] = normals_[next_normal_ + i];
      next_normal_ += count;
      out = out.subspan(count);
    }
  }

  /// Gamma with rate 1. Below a shape of about 0.01 it can underflow to 0; `log_gamma` cannot.
  Real gamma(Real shape) {
    const Mask small = shape < 1.0;
    if (none(small)) return gamma_above_one(shape);
    const Real boosted = gamma_above_one(shape + only(small, 1.0));
    return boosted * exp(log_boost(shape, small));
  }

  /// The logarithm of a gamma variate.
  Real log_gamma(Real shape) {
    const Mask small = shape < 1.0;
    const Real boosted = gamma_above_one(shape + only(small, 1.0));
    return log(boosted) + log_boost(shape, small);
  }

  Real beta(Real a, Real b) {
    const Real log_a = log_gamma(a);
    return 1.0 / (1.0 + exp(log_gamma(b) - log_a));
  }

  /// An index k, as a real, with probability proportional to `weights[k]`. Never a zero weight.
  Real categorical(ConstCoordinates weights) {
    Real total(0.0);
    for (const Real& weight : weights) total += weight;
    const Real threshold = uniform() * total;
    Real below(0.0), index(0.0), chosen(0.0);
    for (const Real& weight : weights) {
      chosen = select((below <= threshold) & (weight > 0.0), index, chosen);
      below += weight;
      index += 1.0;
    }
    return chosen;
  }

 private:
  static constexpr int reserve = 32;

  // Separate short loops, each without a long chain of dependent steps, keep the processor full.
  [[gnu::noinline]] void refill() {
    constexpr int pairs = reserve / 2;
    Xoshiro<Word> bits = bits_;
    std::array<Word, reserve> words;
    std::array<Real, pairs> radii;
    for (Word& word : words) word = bits();
    for (int i = 0; i < pairs; ++i) radii[i] = to_exponential(words[i]);
    for (int i = 0; i < pairs; ++i) {
      to_normal_pair(sqrt(radii[i]), words[pairs + i], normals_[2 * i], normals_[2 * i + 1]);
    }
    bits_ = bits;
    next_normal_ = 0;
  }

  /// Bits that advance only the streams in `mask`.
  Word bits_where(Mask mask) {
    const Xoshiro<Word> before = bits_;
    const Word word = bits_();
    for (int i = 0; i < 4; ++i) {
      bits_.state[i] = as_word(select(mask, as_real(bits_.state[i]), as_real(before.state[i])));
    }
    return word;
  }

  /// Gamma(a) = Gamma(a + 1) U^(1/a).
  Real log_boost(Real shape, Mask small) {
    return only(small, -to_exponential(bits_where(small)) / shape);
  }

  /// Marsaglia and Tsang (2000). A NaN shape gives NaN rather than an endless loop.
  Real gamma_above_one(Real shape) {
    const Real d = shape - 1.0 / 3.0;
    const Real c = 1.0 / sqrt(9.0 * d);
    Real z = normal(), u = uniform(), result(0.0);
    for (Mask pending(true);;) {
      const Real root = 1.0 + c * z;
      const Real v = root * root * root;
      result = select(pending, d * v, result);
      pending = pending & ((v <= 0.0) | (u >= 1.0 - 0.0331 * square(z * z)));
      if (none(pending)) return result;
      const Real log_bound = 0.5 * z * z + d * (1.0 - v + log_positive(v));
      pending = pending & ((v <= 0.0) | (log_positive(u) >= log_bound));
      if (none(pending)) return result;
      const Real radius = sqrt(to_exponential(bits_where(pending)));
      Real unused;
      to_normal_pair(radius, bits_where(pending), z, unused);
      u = to_uniform(bits_where(pending));
    }
  }

  Xoshiro<Word> bits_{};
  std::array<Real, reserve> normals_{};
  int next_normal_ = reserve;
};

}  // namespace hastings
