#pragma once
#include <array>
#include <cstdint>

namespace hastings {

/// SplitMix64 (Steele, Lea and Flood, 2014). It expands a seed into generator states.
struct SplitMix {
  static constexpr std::uint64_t increment = 0x9e3779b97f4a7c15;
  std::uint64_t state;

  std::uint64_t operator()() {
    std::uint64_t z = state += increment;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
};

/// xoshiro256++ (Blackman and Vigna, 2021) on one 64-bit word, or on a pack of them.
template <class Bits>
struct Xoshiro {
  std::array<Bits, 4> state;

  [[gnu::always_inline]] Bits operator()() {
    auto& [a, b, c, d] = state;
    const Bits result = rotate<23>(a + d) + a;
    const Bits shifted = b << 17;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = rotate<45>(d);
    return result;
  }

 private:
  template <int bits>
  static Bits rotate(Bits word) {
    return (word << bits) | (word >> (64 - bits));
  }
};

/// The generator of one stream. Each stream of a seed starts from its own four SplitMix outputs.
inline Xoshiro<std::uint64_t> seed_stream(std::uint64_t seed, std::uint64_t stream) {
  SplitMix expand{SplitMix{seed}() + 4 * stream * SplitMix::increment};
  return {{expand(), expand(), expand(), expand()}};
}

/// One stream outside the lanes. It works with <random> and `std::shuffle`.
class ScalarRandom {
 public:
  using result_type = std::uint64_t;
  explicit ScalarRandom(std::uint64_t seed = 0) : bits_(seed_stream(seed, 0)) {}

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }
  result_type operator()() { return bits_(); }

  /// Uniform on [0, 1).
  double uniform() { return double(bits_() >> 11) * 0x1p-53; }

  /// Uniform on {0, ..., count - 1}.
  std::ptrdiff_t below(std::ptrdiff_t count) { return std::ptrdiff_t(uniform() * double(count)); }

 private:
  Xoshiro<std::uint64_t> bits_;
};

}  // namespace hastings
