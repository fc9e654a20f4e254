#pragma once
#include "hastings/base/archive.hpp"
#include "hastings/linear/matrix.hpp"

namespace hastings {

/// The evaluations that searches have made since the last snapshot. A search for modes can take
/// hours on a slow target and has no state to save, so it is resumed by being answered from here.
class EvaluationCache {
 public:
  struct Entry {
    size_t key;
    Index evaluations;
    Vector log_density;
    Matrix gradients;

    void persist(Archive& archive) { archive(key, evaluations, log_density, gradients); }
  };

  static size_t key_of(const Matrix& points, bool with_gradients);

  /// The next entry, if it has this key. Otherwise the run has taken another way, as one on a noisy
  /// density may, and the rest are dropped.
  const Entry* recall(size_t key);

  void record(size_t key, Index evaluations, const Vector& log_density, const Matrix* gradients);

  /// A new snapshot has no need of what came before it.
  void forget_the_past();

  void persist(Archive& archive) { archive(entries_); }

 private:
  static constexpr Index most_numbers = 1 << 22;

  std::vector<Entry> entries_;
  size_t next_ = 0;
  Index numbers_ = 0;
};

}  // namespace hastings
