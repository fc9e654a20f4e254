#pragma once
#include "hastings/density/density.hpp"
#include "hastings/kernels/statistics.hpp"
#include "hastings/proposals/proposal.hpp"

namespace hastings {

/// A batch of chains that move in lock step. Each vector has one entry per pack.
template <class States = Points>
struct Chains {
  /// `count` chains, numbered from `first`. Their log densities are computed when first needed.
  Chains(States start, Index count, std::uint64_t seed, Index first = 0)
      : points(std::move(start)),
        log_density(points.packs(), Real(0.0)),
        reports(points.packs()),
        count(count),
        first(first),
        scratch{blank(points), blank(points), log_density, log_density, {}} {
    for (Index pack = 0; pack < packs(); ++pack) {
      active.push_back(first_lanes(count - pack * lanes));
      random.emplace_back(seed, first + pack * lanes);
    }
    stale = stale_gradient = scratch.wanted = active;
  }

  Index packs() const { return points.packs(); }
  Pack pack(Index index) { return {random[index], active[index], first + index * lanes}; }

  /// Records that these chains moved without their log density being computed.
  void invalidate(Index pack, Mask moved) {
    stale[pack] = stale[pack] | moved;
    stale_gradient[pack] = stale_gradient[pack] | moved;
    any_stale = moved_blindly_ = true;
  }

  /// Brings `log_density` up to date. A value that is still valid is never computed again, so a
  /// noisy unbiased density is sampled correctly (Andrieu and Roberts, 2009).
  template <class Target>
  void refresh(Density<Target>& density) {
    if (!any_stale) return;
    density.evaluate(points, stale, scratch.log_density);
    take_fresh_values();
  }

  /// Brings `gradient` up to date too.
  template <class Target>
  void refresh_gradient(Density<Target>& density) {
    if (std::ranges::all_of(stale_gradient, [](Mask mask) { return none(mask); })) return;
    density.evaluate(points, stale_gradient, scratch.log_density, candidate_gradient);
    gradient.reshape(points.dim(), packs());
    for (Index pack = 0; pack < packs(); ++pack) {
      gradient.copy_where(pack, std::exchange(stale_gradient[pack], Mask(false)),
                          candidate_gradient);
    }
    take_fresh_values();
  }

  void mark_fresh() {
    std::ranges::fill(stale, Mask(false));
    any_stale = false;
  }

  /// All but the points, which a snapshot holds in a form that any build can read.
  void persist(Archive& archive) {
    archive(log_density, stale, any_stale, random, gradient, stale_gradient, moved_blindly_,
            reports);
  }

  States points;
  std::vector<Real> log_density;
  std::vector<Mask> active;  ///< The chains that the running kernel is to move.
  std::vector<Mask> stale;
  bool any_stale = true;
  std::vector<Random> random;
  std::vector<StepReport> reports;
  Index count, first;

  /// Belongs to whichever kernel is running.
  struct Scratch {
    States current, candidate;
    std::vector<Real> log_factor, log_density;
    std::vector<Mask> wanted;
  } scratch;

  /// Of every coordinate. Both stay empty unless a kernel follows the gradient.
  Points gradient, candidate_gradient;
  std::vector<Mask> stale_gradient;  ///< Includes the chains that are `stale`.
 private:
  /// Scratch vectors are sized by the kernel that needs them.
  static States blank(const States& like) {
    if constexpr (std::same_as<States, Points>) return {};
    return like;
  }

  void take_fresh_values() {
    for (Index pack = 0; pack < packs(); ++pack) {
      log_density[pack] = select(stale[pack], scratch.log_density[pack], log_density[pack]);
      if (moved_blindly_) require_inside(pack);
    }
    mark_fresh();
  }

  void require_inside(Index pack) const {
    if constexpr (std::same_as<States, Points>) {
      for_each_lane(stale[pack] & (log_density[pack] == -infinity), [&](Index lane) {
        const std::vector<double> point = point_in_lane(points[pack], lane);
        throw BadPoint("A Gibbs update drew " + show_point(point) +
                           ", which is outside the support: the log density is -inf or NaN there. "
                           "Check that each draw function agrees with the target.",
                       point);
      });
    }
  }

  bool moved_blindly_ = false;
};

/// Chains that start at the columns of `starts`.
inline Chains<> chains_at(const MatrixView& starts, std::uint64_t seed, Index first = 0) {
  Points points(starts.rows(), packs_for(starts.cols()));
  for (Index j = 0; j < points.packs() * lanes; ++j) {  // Spare lanes get harmless values too.
    write_lane(points[j / lanes], j % lanes, starts.col(std::min(j, starts.cols() - 1)).data());
  }
  return {std::move(points), starts.cols(), seed, first};
}

}  // namespace hastings
