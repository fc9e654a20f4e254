// Three ways to tune a random walk. Each starts from a search for modes, unless told to start from
// the proposal as it is given.
#pragma once
#include "hastings/optimise/first_guess.hpp"
#include "hastings/proposals/random_walk.hpp"
#include "hastings/proposals/transformed.hpp"
#include "hastings/tuning/adaptive.hpp"
#include "hastings/tuning/geometry.hpp"
#include "hastings/tuning/scale_tuner.hpp"

namespace hastings {

using WarpedWalk = Transformed<RandomWalk>;

enum class Begin { from_mode_search, as_given };

inline Peak begin_walk(WarpedWalk& walk, const Block& block, Setup& setup, Begin begin) {
  if (begin == Begin::as_given) {
    const Matrix start = setup.starts(setup.space.listed(block), 0);
    return {walk.bijector, {walk.bijector.unconstrained(start), walk.inner.shape}};
  }
  const Peak peak = first_guess(setup, block);
  const Block all = setup.space.listed(block);
  for (Index k = 0; k < std::ssize(all); ++k) {
    if (setup.space.is_integer(all[k])) walk.inner.integers.push_back(k);
  }
  walk.inner.dither = 1 + 0.3 / double(all.size());
  walk.bijector = peak.bijector;
  walk.inner.shape = peak.ellipsoid.shape;
  walk.inner.scale = optimal_scale(walk.inner.shape.dim());
  return peak;
}

/// Tunes the overall scale to the optimal acceptance rate, and leaves the shape alone.
class TuneScale : public Rule {
 public:
  explicit TuneScale(Begin begin = Begin::from_mode_search) : begin_(begin) {}

  double warmup_ess(const WarpedWalk&) const { return 0; }
  void start(WarpedWalk& walk, const Block& block, Setup& setup) {
    begin_walk(walk, block, setup, begin_);
  }
  void observe(WarpedWalk&, ConstCoordinates, ConstCoordinates, Real log_ratio, Mask active) {
    tuner_.observe(log_ratio, active);
  }
  void absorb(const TuneScale& other) { tuner_.absorb(other.tuner_); }

  void adapt(WarpedWalk& walk, const Epoch& epoch) {
    const double rate =
        optimal_rate(walk.inner.shape.dim(),
                     walk.inner.increments.family == Increments::bactrian ? bactrian_rate : 0.44);
    tuner_.adapt(walk.inner.scale, rate, epoch);
  }

  void persist(Archive& archive) { archive(tuner_); }

 protected:
  Begin begin_;

 private:
  ScaleTuner tuner_;
};

/// Adaptive Metropolis (Haario, Saksman and Tamminen, 2001): the shape is that of the pooled
/// draws, and the scale is tuned as well.
class AdaptiveMetropolis : public TuneScale {
 public:
  using TuneScale::TuneScale;

  double warmup_ess(const WarpedWalk& walk) const { return 10 * double(walk.inner.shape.dim()); }

  void start(WarpedWalk& walk, const Block& block, Setup& setup) {
    geometry_.emplace(setup.space, block, begin_walk(walk, block, setup, begin_));
  }

  void adapt(WarpedWalk& walk, const Epoch& epoch) {
    TuneScale::adapt(walk, epoch);
    const auto cloud = geometry_->cloud(epoch);
    if (!cloud) return;
    geometry_->refit(*cloud, epoch.warming_up ? Retransform::within_bounds : Retransform::never);
    Shape& shape = walk.inner.shape;
    const Shape& fitted = geometry_->law.ellipsoid.shape;
    if (!epoch.warming_up) {
      if (!anchor_) anchor_ = shape;
      shape = guarded_shape(shape, fitted, *anchor_, epoch.gain);
      return;
    }
    // The tuned scale made up for the old shape, and says little about a very different one.
    const double growth =
        (fitted.log_determinant() - shape.log_determinant()) / double(shape.dim());
    walk.inner.scale =
        std::abs(growth) > 0.5 ? optimal_scale(shape.dim()) : walk.inner.scale / std::exp(growth);
    walk.bijector = geometry_->bijector;
    shape = fitted;
  }

  void persist(Archive& archive) {
    TuneScale::persist(archive);
    archive(geometry_, anchor_);
  }

 private:
  std::optional<Geometry> geometry_;
  std::optional<Shape> anchor_;
};

/// Robust adaptive Metropolis (Vihola, 2012), which needs no moments of the target. In warm-up
/// each batch updates its own shape after every proposal, and the shapes are averaged between
/// epochs. After warm-up the updates accumulate aside, and are applied between epochs.
class RobustAdaptiveMetropolis : public Rule {
 public:
  explicit RobustAdaptiveMetropolis(Begin begin = Begin::from_mode_search, double rate = 0.234)
      : begin_(begin), rate_(rate) {}

  double warmup_ess(const WarpedWalk& walk) const { return 30 * double(walk.inner.shape.dim()); }

  void start(WarpedWalk& walk, const Block& block, Setup& setup) {
    begin_walk(walk, block, setup, begin_);
    shapes_ = {walk.inner.shape = walk.inner.shape.scaled(std::exchange(walk.inner.scale, 1.0))};
    if (!setup.warms_up) anchor_ = walk.inner.shape;
  }

  void observe(WarpedWalk& walk, ConstCoordinates x, ConstCoordinates y, Real log_ratio,
               Mask active) {
    const Real alpha = metropolis_rate(log_ratio);
    Matrix ends(x.size(), 2);
    for_each_lane(active, [&](Index lane) {
      read_lane(x, lane, ends.col(0).data());
      read_lane(y, lane, ends.col(1).data());
      const Matrix unconstrained = walk.bijector.unconstrained(ends);
      const double gain = std::min(1.0, double(x.size()) * std::pow(++updates_, -2.0 / 3));
      shapes_[0] = robust_update(shapes_[0], unconstrained.col(1) - unconstrained.col(0),
                                 gain * (lane_of(alpha, lane) - rate_));
    });
    if (!anchor_) walk.inner.shape = shapes_[0];
  }

  void absorb(const RobustAdaptiveMetropolis& other) { shapes_.push_back(other.shapes_[0]); }

  void adapt(WarpedWalk& walk, const Epoch& epoch) {
    Shape& shape = walk.inner.shape;
    const Shape pooled = mean_shape(shapes_);
    shape = anchor_ ? guarded_shape(shape, pooled, *anchor_, epoch.gain) : pooled;
    shapes_ = {shape};
    if (epoch.more_warmup) anchor_.reset();
    if (!anchor_ && !epoch.more_warmup) anchor_ = shape;
  }

  void persist(Archive& archive) { archive(updates_, shapes_, anchor_); }

 private:
  Begin begin_;
  double rate_;
  double updates_ = 0;
  std::vector<Shape> shapes_;    ///< This batch's, then those absorbed.
  std::optional<Shape> anchor_;  ///< Set when warm-up ends.
};

}  // namespace hastings
