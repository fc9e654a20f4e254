// Updates along one learned axis at a time.
#pragma once
#include "hastings/kernels/hastings.hpp"
#include "hastings/kernels/slice.hpp"
#include "hastings/optimise/first_guess.hpp"
#include "hastings/proposals/random_walk.hpp"
#include "hastings/tuning/geometry.hpp"
#include "hastings/tuning/scale_tuner.hpp"

namespace hastings {

/// Each chain's line for this step: the number of its axis, and that axis as a vector.
struct Lines {
  Block block;
  std::vector<Real> axes;
  Points directions;
};

/// A Hastings step along the line, with a scale for each axis.
template <class Acceptance = Metropolis>
class HastingsAlong {
 public:
  static constexpr const char* name = "Directional (Hastings)";
  explicit HastingsAlong(Acceptance acceptance = {}) : kernel_({}, std::move(acceptance)) {}

  void start(const Block& block, Index dim) {
    kernel_.block = block;
    scales_ = Vector::Constant(dim, 2.3);
    accepted_.assign(dim, {});
    pending_ = accepted_;
    guards_.assign(dim, {});
  }

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density, const Lines& lines) {
    kernel_.proposal = {&lines, &scales_, chains.first};
    Index pack = -1;
    kernel_.step(chains, density, [&](auto, auto, Real log_ratio, Mask active) {
      while (none(chains.active[++pack])) {
      }
      const Real rate = metropolis_rate(log_ratio);
      for_each_lane(active, [&](Index lane) {
        accepted_[Index(lane_of(lines.axes[pack], lane))].add({lane_of(rate, lane), 1});
      });
    });
  }

  void absorb(const HastingsAlong& other) {
    kernel_.absorb(other.kernel_);
    for (size_t k = 0; k < accepted_.size(); ++k) accepted_[k].add(other.accepted_[k]);
  }

  void adapt(const Epoch& epoch, bool adapting) {
    kernel_.adapt(epoch);
    for (size_t k = 0; k < accepted_.size(); ++k) {
      pending_[k].add(std::exchange(accepted_[k], {}));
      if (!adapting || pending_[k].count < 24) continue;
      guards_[k].multiply(scales_[k],
                          scale_correction(std::exchange(pending_[k], {}).mean(), bactrian_rate),
                          epoch);
    }
  }

  void describe(PlanEntry& entry) const {
    entry.set("acceptance", kernel_.accepted.overall().mean());
    entry.set("step", scales_);
  }

  void persist(Archive& archive) {
    archive(kernel_, kernel_.block, scales_, accepted_, pending_, guards_);
  }

 private:
  struct Along {
    const Lines* lines = nullptr;
    const Vector* scales = nullptr;
    Index first_chain = 0;

    Real propose(ConstCoordinates x, Coordinates y, Pack pack) const {
      const Index index = (pack.first_chain - first_chain) / lanes;
      Real t(0.0);
      for_each_lane(pack.active, [&](Index lane) {
        set_lane(t, lane, (*scales)[Index(lane_of(lines->axes[index], lane))]);
      });
      Real step;
      Increments{Increments::bactrian}.draw({&step, 1}, pack.random);
      t *= step;
      for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] + t * lines->directions[index][i];
      return 0.0;
    }
  };

  Hastings<Along, Acceptance> kernel_;
  Vector scales_;
  std::vector<Total> accepted_, pending_;
  std::vector<Guarded> guards_;
};

/// The base of the moves that need no tuning.
struct UntunedAlong {
  void start(const Block&, Index) {}
  void absorb(const UntunedAlong&) {}
  void adapt(const Epoch&, bool) {}
  void describe(PlanEntry&) const {}
};

/// A slice step along the line, which comes close to an exact draw for any target.
struct SliceAlong : UntunedAlong {
  static constexpr const char* name = "Directional (slice)";
  LineSlice slice;

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density, const Lines& lines) {
    const auto place = [&](Index pack, Real t, ConstCoordinates x, Coordinates y) {
      for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] + 3.5 * t * lines.directions[pack][i];
    };
    slice.step(chains, density, lines.block, place, [](Real, Mask) {});
  }
};

/// An exact draw along the line, from a law with `draw_along`. The block is the whole state.
template <class Law>
struct GibbsAlong : UntunedAlong {
  static constexpr const char* name = "Directional (Gibbs)";
  explicit GibbsAlong(Law law) : law(std::move(law)) {}
  Law law;

  template <class Target>
  void step(Chains<>& chains, Density<Target>&, const Lines& lines) {
    for (Index pack = 0; pack < chains.packs(); ++pack) {
      if (none(chains.active[pack])) continue;
      law.draw_along(chains.points[pack], lines.directions[pack], chains.random[pack],
                     chains.active[pack]);
      chains.invalidate(pack, chains.active[pack]);
    }
  }
};

/// Moves each chain along a random column of the Cholesky factor of the learned covariance.
/// Unlike eigenvectors, those columns change continuously, so each keeps its tuning.
///
/// However small a rotation is, it makes a wholly different kernel, so the axes turn only between
/// epochs, which grow ever longer. A few steps are a random walk that is fixed after warm-up.
template <class Move = HastingsAlong<>>
class Directional : public Kernel {
 public:
  explicit Directional(Move move = Move(), Block block = {}, bool keep_adapting = false)
      : move_(std::move(move)),
        walk_(RandomWalk(Shape::isotropic(1, 1)), {}, block),
        lines_{block},
        keep_adapting_(keep_adapting) {}

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    if (order_.uniform() < walk_share) return walk_.step(chains, density);
    const Index dim = axes_.dim();
    lines_.axes.resize(chains.packs());
    lines_.directions.reshape(dim, chains.packs());
    for (Index pack = 0; pack < chains.packs(); ++pack) {
      if (none(chains.active[pack])) continue;
      const Real axes = lines_.axes[pack] =
          min(floor(double(dim) * chains.random[pack].uniform()), Real(double(dim - 1)));
      const Coordinates direction = lines_.directions[pack];
      std::ranges::fill(direction, Real(0.0));
      for_each_lane(chains.active[pack], [&](Index lane) {
        const Index k = Index(lane_of(axes, lane));
        set_lane(direction[k], lane, axes_.pivots()[k]);
        for (Index i = k + 1; i < axes_.lower().rows(); ++i)
          set_lane(direction[i], lane, axes_.lower()(i, k));
      });
    }
    move_.step(chains, density, lines_);
  }

  Needs needs() const {
    return {
        .tunes = true, .keeps_adapting = keep_adapting_, .warmup_ess = 10 * double(axes_.dim())};
  }

  void start(Setup& setup) {
    geometry_ = std::make_shared<Geometry>(setup.space, lines_.block,
                                           untransformed(first_guess(setup, lines_.block)));
    order_ = ScalarRandom(setup.random());
    settle();
    move_.start(lines_.block, axes_.dim());
  }

  void declare(Declared& declared) { walk_.declare(declared); }

  void absorb(const Directional& other) {
    move_.absorb(other.move_);
    walk_.absorb(other.walk_);
  }

  void adapt(const Epoch& epoch) {
    const bool adapting = epoch.warming_up || keep_adapting_;
    move_.adapt(epoch, adapting);
    walk_.adapt(epoch);
    const auto cloud = adapting ? geometry_->cloud(epoch) : std::nullopt;
    if (!cloud) return;
    geometry_->refit(*cloud, Retransform::never);
    if (epoch.warming_up) return settle();
    axes_ = guarded_shape(axes_, geometry_->law.ellipsoid.shape, walk_.proposal.shape, epoch.gain);
  }

  void describe(Plan& plan) const {
    PlanEntry& entry = plan.emplace_back(PlanEntry{Move::name, lines_.block});
    entry.set("scale", axes_.standard_deviations());
    move_.describe(entry);
  }

  void persist(Archive& archive) {
    archive.state_of(move_);
    archive(walk_, axes_, geometry_, order_);
  }

 private:
  static constexpr double walk_share = 0.03;

  void settle() {
    walk_.proposal.shape = axes_ = geometry_->law.ellipsoid.shape;
    walk_.proposal.scale = optimal_scale(axes_.dim());
  }

  Move move_;
  Hastings<RandomWalk> walk_;
  Lines lines_;
  Shape axes_ = Shape::isotropic(1, 1);
  std::shared_ptr<Geometry> geometry_;  ///< Shared by the batches, and changed only between epochs.
  ScalarRandom order_;
  bool keep_adapting_;
};

}  // namespace hastings
