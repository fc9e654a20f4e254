#pragma once
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

namespace hastings {

using Index = std::ptrdiff_t;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A count that nothing reaches, with room to add to it.
inline constexpr Index unlimited = std::numeric_limits<Index>::max() / 4;

constexpr Index divide_up(Index count, Index size) { return (count + size - 1) / size; }

template <class T>
T square(T value) {
  return value * value;
}

/// c0 + c1 x + c2 x^2 + ..., for a scalar or a pack.
template <class T, class... Rest>
[[gnu::always_inline]] inline T polynomial(T x, double c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return T(c0);
  } else {
    return polynomial(x, rest...) * x + c0;
  }
}

/// The scalar case of choosing by mask, so that one template serves a point and a pack.
inline double select(bool condition, double yes, double no) { return condition ? yes : no; }

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace hastings
