#pragma once
#include "hastings/linear/matrix.hpp"

namespace hastings {

/// A matrix that holds, row by row, only the entries that are not zero.
class SparseRows {
 public:
  struct Entry {
    Index column;
    double value;
  };

  void add(Index column, double value) { entries_.push_back({column, value}); }
  void end_row() { ends_.push_back(entries_.size()); }

  Index rows() const { return std::ssize(ends_) - 1; }
  std::span<const Entry> operator[](Index row) const {
    return {entries_.data() + ends_[row], ends_[row + 1] - ends_[row]};
  }

  /// A row times a point or a pack of points, less `origin(column)`.
  template <class T, class Origin>
  T dot(Index row, std::span<const T> x, Origin&& origin) const {
    T sum(0.0);
    for (const auto& [column, value] : (*this)[row]) sum += value * (x[column] - origin(column));
    return sum;
  }

  template <class T>
  T dot(Index row, std::span<const T> x) const {
    return dot(row, x, [](Index) { return 0.0; });
  }

 private:
  std::vector<Entry> entries_;
  std::vector<size_t> ends_{0};
};

}  // namespace hastings
