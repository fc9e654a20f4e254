#include "hastings/run/evaluation_cache.hpp"

namespace hastings {

size_t EvaluationCache::key_of(const Matrix& points, bool with_gradients) {
  const std::string_view bytes(reinterpret_cast<const char*>(points.data()),
                               points.size() * sizeof(double));
  return std::hash<std::string_view>()(bytes) + with_gradients;
}

const EvaluationCache::Entry* EvaluationCache::recall(size_t key) {
  if (next_ < entries_.size() && entries_[next_].key == key) return &entries_[next_++];
  entries_.resize(next_);
  return nullptr;
}

void EvaluationCache::record(size_t key, Index evaluations, const Vector& log_density,
                             const Matrix* gradients) {
  numbers_ += 8 + log_density.size() + (gradients ? gradients->size() : 0);
  if (numbers_ > most_numbers) return;
  entries_.push_back({key, evaluations, log_density, gradients ? *gradients : Matrix()});
  ++next_;
}

void EvaluationCache::forget_the_past() {
  entries_.erase(entries_.begin(), entries_.begin() + std::exchange(next_, 0));
  numbers_ = 0;
}

}  // namespace hastings
