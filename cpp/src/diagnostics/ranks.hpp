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

/// Maps values to `count` keys, roughly evenly, and keeps their order.
class Keys {
 public:
  Keys(std::span<const double> values, std::uint32_t count) : half_range_(count / 2 - 1) {
    std::array<double, 16> probes;
    for (size_t k = 0; k < probes.size(); ++k)
      probes[k] = values[k * values.size() / probes.size()];
    std::ranges::sort(probes);
    centre_ = probes[8];
    scale_ = std::clamp(probes[12] / 2 - probes[3] / 2, 1e-290, 1e290);
    ties_ = std::ranges::adjacent_find(probes) != probes.end();
  }

  bool ties_are_common() const { return ties_; }

  std::uint32_t operator()(double value) const {
    const double offset = value - centre_;
    const double reach = half_range_ - half_range_ * scale_ / (scale_ + std::abs(offset));
    return std::uint32_t(std::int32_t(half_range_ + 0.5 + std::copysign(reach, offset)));
  }

 private:
  double half_range_, centre_, scale_;
  bool ties_;
};

/// Sorts by keys of two digits.
template <int DigitBits>
std::vector<Ranked> sort_by_keys(std::span<const double> values) {
  constexpr std::uint32_t digit_mask = (1u << DigitBits) - 1;
  const Keys key_of(values, 1u << (2 * DigitBits));
  const auto count = std::uint32_t(values.size());
  const auto keys = std::make_unique_for_overwrite<std::uint32_t[]>(count);
  std::array<std::array<std::uint32_t, digit_mask + 1>, 2> next{};
  for (std::uint32_t i = 0; i < count; ++i) {
    keys[i] = key_of(values[i]);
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

}  // namespace hastings
