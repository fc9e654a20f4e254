#pragma once
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <span>
#include <vector>

#include "hastings/linear/matrix.hpp"

namespace hastings {

struct Ranked {
  double value;
  std::uint32_t position;
  std::uint32_t key;
};

/// Values in ascending order with their positions. A radix sort on single-precision keys does
/// nearly all of the work, several times faster than comparisons, which then settle equal keys.
inline std::vector<Ranked> sort_with_positions(std::span<const double> values) {
  constexpr int digit_bits = 8, digits = 4;
  constexpr std::uint32_t digit_mask = (1u << digit_bits) - 1;
  std::vector<Ranked> sorted(values.size()), spare(values.size());
  std::array<std::array<std::uint32_t, digit_mask + 1>, digits> offsets{};
  for (std::uint32_t i = 0; i < values.size(); ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(float(values[i] - values[0]) + 0.0f);
    const std::uint32_t key = bits ^ (std::uint32_t(std::int32_t(bits) >> 31) | 0x80000000);
    sorted[i] = {values[i], i, key};
    for (int d = 0; d < digits; ++d) ++offsets[d][(key >> d * digit_bits) & digit_mask];
  }
  for (int d = 0; d < digits; ++d) {
    auto& next = offsets[d];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0u);
    for (const Ranked& entry : sorted) {
      spare[next[(entry.key >> d * digit_bits) & digit_mask]++] = entry;
    }
    sorted.swap(spare);
  }
  const auto before = [](const Ranked& a, const Ranked& b) { return a.value < b.value; };
  for (auto at = sorted.begin();
       (at = std::is_sorted_until(at, sorted.end(), before)) != sorted.end();) {
    const auto equal_keys = std::ranges::equal_range(sorted, at->key, {}, &Ranked::key);
    std::sort(equal_keys.begin(), equal_keys.end(), before);
    at = equal_keys.end();
  }
  return sorted;
}

/// The quantile of sorted values, interpolated as NumPy does.
inline double quantile(const std::vector<Ranked>& sorted, double level) {
  const double place = level * double(sorted.size() - 1);
  const size_t below = size_t(place), above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below].value, sorted[above].value, place - double(below));
}

/// Distances from the median, in ascending order: the two sides are merged, not sorted again.
inline std::vector<Ranked> fold(std::vector<Ranked> sorted) {
  const Index half = std::ssize(sorted) / 2;
  const double median = (sorted[half - 1].value + sorted[half].value) / 2;
  for (Ranked& entry : sorted) entry.value = std::abs(entry.value - median);
  std::vector<Ranked> folded(sorted.size());
  std::merge(sorted.rend() - half, sorted.rend(), sorted.begin() + half, sorted.end(),
             folded.begin(), [](const Ranked& a, const Ranked& b) { return a.value < b.value; });
  return folded;
}

}  // namespace hastings
