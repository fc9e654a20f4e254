#include "hastings/density/reservoir.hpp"

namespace hastings {
namespace {

constexpr Index uniform_capacity = 512, among_capacity = 128, beyond_capacity = 32,
                tail_capacity = 12, outermost_capacity = 6, least_capacity = 4;
/// Above this dimension the strata shrink, so that the sample stays within a few megabytes.
constexpr Index widest_in_full = 128;
/// The misses beyond a single side that are kept, for the low or the high sides together.
constexpr Index sides_capacity = 512;

}  // namespace

Reservoir::Reservoir(Index dim) : limits_(outermost + 4 * dim), heaps_(limits_.size()) {
  for (Index k = 0; k < strata(); ++k)
    limits_[k] = k < outermost || k >= beyond_one_side() ? 1 : infinity;
}

size_t Reservoir::capacity(Index stratum) const {
  if (stratum >= beyond_one_side())
    return size_t(std::min(sides_capacity / dim(), beyond_capacity));
  // A stratum with no room still has a limit, which is then the outermost hit's key.
  if (stratum >= outermost)
    return (stratum - outermost) / 2 * dim() < square(widest_in_full) ? outermost_capacity : 0;
  const Index full = stratum == uniform      ? uniform_capacity
                     : stratum == among_hits ? among_capacity
                     : stratum < tails       ? beyond_capacity
                                             : tail_capacity;
  return size_t(std::clamp(full * widest_in_full / dim(), least_capacity, full));
}

Index Reservoir::stratum_of_miss(std::span<const double> point) const {
  Index sides = 0, side = 0;
  for (Index i = 0; i < dim() && sides < 2; ++i) {
    if (point[i] < low(i) || point[i] > high(i)) ++sides, side = 2 * i + (point[i] > high(i));
  }
  if (sides == 0) return among_hits;
  if (sides == 1 && dim() <= sides_capacity) return beyond_one_side() + side;
  return beyond_hits + side % (tails - beyond_hits);
}

void Reservoir::add(Index stratum, double key, std::span<const double> point, double log_density) {
  if (!(key < limit(stratum))) return;
  const std::scoped_lock lock(mutex_);
  if (!(key < limit(stratum))) return;
  if (capacity(stratum) == 0) return limits_[stratum].store(key, std::memory_order_relaxed);
  std::vector<Entry>& heap = heaps_[stratum];
  heap.push_back({key, log_density, Vector::Map(point.data(), dim())});
  std::ranges::push_heap(heap, {}, &Entry::key);
  if (heap.size() <= capacity(stratum)) return;
  limits_[stratum].store(heap.front().key, std::memory_order_relaxed);
  std::ranges::pop_heap(heap, {}, &Entry::key);
  heap.pop_back();
}

void Reservoir::add_record(std::span<const double> point, double log_density) {
  if (log_density > height()) height_.store(log_density, std::memory_order_relaxed);
  for (Index i = 0; i < dim(); ++i) {
    add(outermost + 2 * i, point[i], point, log_density);
    add(outermost + 2 * i + 1, -point[i], point, log_density);
  }
}

void Reservoir::follow(std::span<const double> limits, double height) {
  for (Index k = 0; k < std::ssize(limits); ++k) limits_[k] = std::min(limit(k), limits[k]);
  height_ = height;
}

}  // namespace hastings
