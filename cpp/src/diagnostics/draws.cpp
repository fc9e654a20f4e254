#include "hastings/diagnostics/draws.hpp"

#include <numeric>

namespace hastings {
namespace {

/// The statistic of the last of some consecutive draws, once the others are dropped.
double merged(Statistic kind, std::span<const double> values) {
  if (kind == Statistic::energy) return values.back();
  if (kind == Statistic::diverging) return std::ranges::max(values);
  return std::accumulate(values.begin(), values.end(), 0.0) / double(values.size());
}

}  // namespace

Trace Draws::trace(Index column) const {
  if (column == width_) return {log_densities_.get(), chains_, size_, capacity_, 1};
  return {values_.get() + column, chains_, size_, capacity_ * width_, width_};
}

void Draws::hold(Statistic kind) {
  if (holds(kind)) return;
  statistics_[size_t(kind)].reset(new double[chains_ * capacity_]);
  for (Index chain = 0; chain < chains_ && size_ > 0; ++chain)
    std::fill_n(&statistic(kind, chain, 0), size_, unrecorded(kind));
}

Trace Draws::trace(Statistic kind) const {
  return {statistics_[size_t(kind)].get(), chains_, size_, capacity_, 1};
}

void Draws::rearrange(Index count, Index stride, Index room) {
  Draws kept(chains_, width_);
  kept.size_ = count;
  kept.capacity_ = count + room;
  kept.values_.reset(new double[chains_ * kept.capacity_ * width_]);
  kept.log_densities_.reset(new double[chains_ * kept.capacity_]);
  for (Index chain = 0; chain < chains_; ++chain) {
    for (Index draw = 0; draw < count; ++draw) {
      const Index source = size_ - 1 - (count - 1 - draw) * stride;
      std::copy_n(row(chain, source), width_, kept.row(chain, draw));
      kept.log_density(chain, draw) = log_density(chain, source);
    }
  }
  for (const Statistic kind : all_statistics) {
    if (!holds(kind)) continue;
    kept.hold(kind);
    for (Index chain = 0; chain < chains_; ++chain) {
      for (Index draw = 0; draw < count; ++draw) {
        const Index end = size_ - (count - 1 - draw) * stride, length = std::min(stride, end);
        kept.statistic(kind, chain, draw) =
            merged(kind, std::span(&statistic(kind, chain, end - length), length));
      }
    }
  }
  *this = std::move(kept);
}

void Draws::persist(Archive& archive) {
  Index size = size_, capacity = capacity_;
  archive(chains_, width_, size, capacity);
  if (archive.reads()) rearrange(0, 1, capacity);
  size_ = size;
  for (Index chain = 0; chain < chains_ && size > 0; ++chain) {
    archive.in_place(std::span(row(chain, 0), size * width_));
    archive.in_place(std::span(&log_density(chain, 0), size));
  }
  for (const Statistic kind : all_statistics) {
    bool held = holds(kind);
    archive(held);
    if (!held) continue;
    hold(kind);
    for (Index chain = 0; chain < chains_ && size > 0; ++chain)
      archive.in_place(std::span(&statistic(kind, chain, 0), size));
  }
}

Matrix Draws::cloud(std::span<const Index> columns, Index most) const {
  const Index stride = std::max<Index>(divide_up(chains_ * size_, most), 1),
              count = divide_up(size_, stride);
  Matrix points(std::ssize(columns), chains_ * count);
  for (Index j = 0; j < points.cols(); ++j) {
    const Index chain = j / count, draw = size_ - 1 - (count - 1 - j % count) * stride;
    const double* values = row(chain, draw);
    for (Index i = 0; i < points.rows(); ++i)
      points(i, j) = columns[i] < width_ ? values[columns[i]] : log_density(chain, draw);
  }
  return points;
}

}  // namespace hastings
