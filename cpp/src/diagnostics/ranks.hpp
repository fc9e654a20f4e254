#pragma once
#include <algorithm>
#include <array>
#include <memory>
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

/// Sorts by keys of two digits, spread roughly evenly by a map that keeps the values' order.
template <int DigitBits>
std::vector<Ranked> sort_by_keys(std::span<const double> values) {
  constexpr std::uint32_t digit_mask = (1u << DigitBits) - 1;
  constexpr double half_range = double(1u << (2 * DigitBits - 1)) - 1;
  std::array<double, 16> probes;
  for (size_t k = 0; k < probes.size(); ++k) probes[k] = values[k * values.size() / probes.size()];
  std::ranges::sort(probes);
  const double centre = probes[8],
               scale = std::clamp(probes[12] / 2 - probes[3] / 2, 1e-290, 1e290);

  const auto count = std::uint32_t(values.size());
  const auto keys = std::make_unique_for_overwrite<std::uint32_t[]>(count);
  std::array<std::array<std::uint32_t, digit_mask + 1>, 2> next{};
  for (std::uint32_t i = 0; i < count; ++i) {
    const double offset = values[i] - centre;
    const double reach = half_range - half_range * scale / (scale + std::abs(offset));
    keys[i] = std::uint32_t(std::int32_t(half_range + 0.5 + std::copysign(reach, offset)));
    ++next[0][keys[i] & digit_mask], ++next[1][keys[i] >> DigitBits];
  }
  for (auto& starts : next) std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0u);
  const auto halfway = std::make_unique_for_overwrite<Ranked[]>(count);
  for (std::uint32_t i = 0; i < count; ++i) {
    halfway[next[0][keys[i] & digit_mask]++] = {values[i], i, keys[i]};
  }
  std::vector<Ranked> sorted(count);
  for (const Ranked& entry : std::span(halfway.get(), count)) {
    sorted[next[1][entry.key >> DigitBits]++] = entry;
  }
  return sorted;
}

/// Finite values in ascending order with their positions. A radix sort does nearly all of the work,
/// several times faster than comparisons, which then settle equal keys.
inline std::vector<Ranked> sort_with_positions(std::span<const double> values) {
  std::vector<Ranked> sorted = values.size() < 3000     ? sort_by_keys<8>(values)
                               : values.size() < 100000 ? sort_by_keys<10>(values)
                                                        : sort_by_keys<12>(values);
  const auto before = [](const Ranked& a, const Ranked& b) { return a.value < b.value; };
  for (auto at = sorted.begin();
       (at = std::is_sorted_until(at, sorted.end(), before)) != sorted.end();) {
    const auto differs = [key = at->key](const Ranked& entry) { return entry.key != key; };
    const auto first = std::find_if(std::reverse_iterator(at), sorted.rend(), differs).base();
    at = std::find_if(at, sorted.end(), differs);
    std::sort(first, at, before);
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
inline std::vector<Ranked> fold(const std::vector<Ranked>& sorted) {
  const Index half = std::ssize(sorted) / 2;
  const double median = (sorted[half - 1].value + sorted[half].value) / 2;
  std::vector<Ranked> folded(sorted.size());
  // From the two ends inwards, and from the middle outwards, each without a branch.
  Index low = 0, high = 2 * half - 1, below = half - 1, above = half;
  const auto distance = [&](Index i) { return std::abs(sorted[i].value - median); };
  const auto place = [&](Index to, Index from) {
    folded[to] = {distance(from), sorted[from].position};
  };
  for (Index k = 0; k < half; ++k) {
    const Index outer = distance(low) > distance(high), inner = distance(below) <= distance(above);
    place(2 * half - 1 - k, high + outer * (low - high));
    place(k, above + inner * (below - above));
    low += outer, high -= 1 - outer, below -= inner, above += 1 - inner;
  }
  return folded;
}

}  // namespace hastings
