#pragma once
#include "hastings/random/truncated_normal.hpp"
#include "hastings/targets/elliptical.hpp"
#include "hastings/targets/precision.hpp"

namespace hastings::targets {

/// A Gaussian with exact conditionals, each costing what the precision has in those rows.
/// To truncate it, give the same bounds here and in the run's `Space`.
class Gaussian : public Elliptical {
 public:
  explicit Gaussian(const Ellipsoid& ellipsoid, std::vector<Bound> bounds = {})
      : Elliptical(ellipsoid),
        shared_(
            std::make_shared<const Shared>(Shared{ellipsoid.centre,
                                                  precision_of(ellipsoid.shape),
                                                  {ellipsoid.centre.size(), std::move(bounds)}})) {}

  Real change(ConstCoordinates x, Index i, Real value) const {
    const Real step = value - x[i];
    const auto row = shared_->precision[i];
    const double own = std::ranges::lower_bound(row, i, {}, &SparseRows::Entry::column)->value;
    return -step * (shared_->pull(shared_->precision, i, x) + 0.5 * own * step);
  }

 private:
  struct Shared {
    Vector mean;
    SparseRows precision;
    Space space;

    Real pull(const SparseRows& rows, Index row, ConstCoordinates x) const {
      return rows.dot(row, x, [&](Index j) { return mean[j]; });
    }
  };

 public:
  /// Draws a block given the rest.
  class Conditional {
   public:
    Conditional(const Gaussian& target, const Block& block)
        : shared_(target.shared_),
          block_(std::make_shared<const Block>(shared_->space.listed(block))),
          law_(std::make_shared<const BlockLaw>(block_law(shared_->precision, *block_))) {
      const auto bounded = [&](Index i) { return shared_->space.bound(i) != Bound{i}; };
      truncated_ = std::ranges::any_of(*block_, bounded);
      if (truncated_ && !law_->shape.is_diagonal()) {
        throw std::invalid_argument(
            "on holds correlated coordinates of a truncated Gaussian, which have no exact joint "
            "draw. Give each a Gibbs kernel of its own in a scan.");
      }
    }

    void draw(Coordinates x, Random& random, Mask active, Index) {
      if (!law_->shape.is_diagonal()) return draw_jointly(x, random, active);
      for (Index k = 0; k < std::ssize(*block_); ++k) {
        const Index i = (*block_)[k];
        const double sd = law_->shape.pivots()[k];
        const Real mean = site_mean(k, x);
        x[i] = select(
            active,
            truncated_ ? draw_within(i, mean, sd, active, random) : mean + sd * random.normal(),
            x[i]);
      }
    }

    const Block& block() const { return *block_; }
    const Shape& shape() const { return law_->shape; }
    bool truncated() const { return truncated_; }
    Bound bound(Index k) const { return shared_->space.bound((*block_)[k]); }

    /// Calls `use(k, mean)` for each place in the block. The means are those before truncation.
    template <class Use>
    void for_each_mean(ConstCoordinates x, Use&& use) {
      const Block& block = *block_;
      if (law_->shape.is_diagonal()) {
        for (Index k = 0; k < std::ssize(block); ++k) use(k, site_mean(k, x));
        return;
      }
      scratch_.resize(block.size());
      for (Index k = 0; k < std::ssize(block); ++k)
        scratch_[k] = shared_->pull(law_->outside, k, x);
      for_each_row_product(law_->covariance, scratch_, false,
                           [&](Index k, Real shift) { use(k, shared_->mean[block[k]] - shift); });
    }

    Real draw_within(Index i, Real mean, double sd, Mask active, Random& random) const {
      const auto [index, low, high] = shared_->space.bound(i);
      const Real z = truncated_normal((low - mean) / sd, (high - mean) / sd, active, random);
      return min(max(mean + sd * z, Real(low)), Real(high));
    }

   private:
    Real site_mean(Index k, ConstCoordinates x) const {
      const double sd = law_->shape.pivots()[k];
      return shared_->mean[(*block_)[k]] - sd * sd * shared_->pull(law_->outside, k, x);
    }

    void draw_jointly(Coordinates x, Random& random, Mask active) {
      const Block& block = *block_;
      for_each_mean(x,
                    [&](Index k, Real mean) { x[block[k]] = select(active, mean, x[block[k]]); });
      random.fill_normal(scratch_);
      for_each_product(law_->shape, scratch_,
                       [&](Index k, Real noise) { x[block[k]] += only(active, noise); });
    }

    std::shared_ptr<const Shared> shared_;
    std::shared_ptr<const Block> block_;
    std::shared_ptr<const BlockLaw> law_;
    bool truncated_;
    std::vector<Real> scratch_;
  };

  /// Draws a point on the line through x in a direction, given that it lies on that line.
  void draw_along(Coordinates x, ConstCoordinates direction, Random& random, Mask active) const {
    Real curvature(0.0), slope(0.0), low(-infinity), high(infinity);
    for (Index i = 0; i < dim(); ++i) {
      const Real weight = shared_->precision.dot(i, direction);
      curvature += weight * direction[i];
      slope += weight * (x[i] - shared_->mean[i]);
    }
    for (const Bound& bound : shared_->space.bounds) {
      const Real rate = direction[bound.index];
      const Real to_low = (bound.low - x[bound.index]) / rate,
                 to_high = (bound.high - x[bound.index]) / rate;
      low = select(rate == 0.0, low, max(low, min(to_low, to_high)));
      high = select(rate == 0.0, high, min(high, max(to_low, to_high)));
    }
    const Real mean = -slope / curvature, sd = 1.0 / sqrt(curvature);
    const Real t =
        mean + sd * truncated_normal((low - mean) / sd, (high - mean) / sd, active, random);
    for (Index i = 0; i < dim(); ++i) x[i] += only(active, t * direction[i]);
    for (const auto& [i, lowest, highest] : shared_->space.bounds)
      x[i] = min(max(x[i], Real(lowest)), Real(highest));
  }

 private:
  std::shared_ptr<const Shared> shared_;
};

}  // namespace hastings::targets
