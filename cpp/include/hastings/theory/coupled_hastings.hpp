#pragma once
#include "hastings/proposals/independence.hpp"
#include "hastings/proposals/random_walk.hpp"
#include "hastings/theory/couplings.hpp"
#include "hastings/theory/lagged.hpp"
#include "hastings/theory/offered.hpp"

namespace hastings::theory {

/// One side of a pair of proposals.
struct Move {
  ConstCoordinates from;
  Coordinates to;
  Real& log_factor;
};

/// Couples the proposals, then accepts or rejects both by one uniform. `Proposals` has
/// `propose(Move x, Move y, Pack, Mask coupled)`; y matters only in the coupled lanes.
template <class Proposals, class Acceptance = Metropolis>
class CoupledHastings {
 public:
  explicit CoupledHastings(Proposals proposals, Acceptance acceptance = {}, Block block = {})
      : proposals_(std::move(proposals)), x_({}, std::move(acceptance), std::move(block)), y_(x_) {}

  template <class Target>
  void operator()(Pairs& pairs, Density<Target>& density) {
    const Block& block = x_.block;
    const Index size = block.empty() ? pairs.x.points.dim() : std::ssize(block);
    x_.proposal.make_room(pairs.x, size);
    y_.proposal.make_room(pairs.y, size);
    uniforms_.resize(pairs.packs());
    for (Index pack = 0; pack < pairs.packs(); ++pack) {
      if (none(pairs.x.active[pack])) continue;
      const auto move = [&](BlockValues& values, Chains<>& chains, Offered& offered) {
        return Move{values.of(chains.points[pack], block), offered.candidates[pack],
                    offered.log_factors[pack]};
      };
      proposals_.propose(move(from_x_, pairs.x, x_.proposal), move(from_y_, pairs.y, y_.proposal),
                         pairs.x.pack(pack), pairs.y.active[pack]);
      uniforms_[pack] = pairs.random(pack).uniform();
    }
    step_with(x_, pairs.x, density, uniforms_);
    step_with(y_, pairs.y, density, uniforms_);
  }

 private:
  Proposals proposals_;
  Hastings<Offered, Acceptance> x_, y_;
  BlockValues from_x_, from_y_;
  std::vector<Real> uniforms_;
};

/// A random walk's proposals, equal as often as they can be. Otherwise they are mirror images or,
/// if not `reflect`, independent. Only Gaussian and t steps can be reflected.
class WalkProposals {
 public:
  explicit WalkProposals(RandomWalk walk, bool reflect = true)
      : walk_(std::move(walk)),
        integers_(std::exchange(walk_.integers, {})),
        inverse_(walk_.shape.scaled(walk_.scale).inverse()),
        reflection_(walk_.shape.scaled(walk_.scale), degrees()),
        reflect_(reflect && spherical()),
        trial_(inverse_.dim(), Real(0.0)),
        step_(trial_) {}

  void propose(Move x, Move y, Pack pack, Mask coupled) {
    x.log_factor = y.log_factor = walk_.propose(x.from, x.to, pack);
    if (any(coupled)) couple(x, y, pack, coupled);
    // Rounding a step from an integer is rounding where it lands, which keeps equals equal.
    for (const Index i : integers_) x.to[i] = nearbyint(x.to[i]), y.to[i] = nearbyint(y.to[i]);
  }

 private:
  void couple(Move x, Move y, Pack pack, Mask coupled) {
    if (reflect_) return reflection_.couple(x.from, y.from, x.to, y.to, pack.random);
    couple_maximally(
        x.to, y.to, trial_, coupled, pack.random,
        [&](Coordinates value) { walk_.propose(y.from, value, pack); },
        [&](ConstCoordinates to) { return log_density(to, y.from) - log_density(to, x.from); });
  }

  bool heavy() const { return walk_.increments.family == Increments::student_t; }
  bool spherical() const { return heavy() || walk_.increments.family == Increments::normal; }
  double degrees() const { return heavy() ? walk_.increments.degrees : infinity; }

  Real log_density(ConstCoordinates to, ConstCoordinates from) {
    if (spherical()) return reflection_.log_density(to, from);
    for (size_t i = 0; i < to.size(); ++i) step_[i] = to[i] - from[i];
    Real sum(0.0);
    for_each_product(inverse_, step_,
                     [&](Index, Real z) { sum += walk_.increments.log_density(z); });
    return sum;
  }

  RandomWalk walk_;
  Block integers_;
  Shape inverse_;
  Reflection reflection_;
  bool reflect_;
  std::vector<Real> trial_, step_;
};

/// An independence proposal gives both chains the same candidate.
template <class Law>
struct SharedProposal {
  Independence<Law> proposal;

  void propose(Move x, Move y, Pack pack, Mask) {
    x.log_factor = proposal.propose(x.from, x.to, pack);
    std::ranges::copy(x.to, y.to.begin());
    y.log_factor = proposal.law.log_density(y.from) - proposal.law.log_density(y.to);
  }
};

}  // namespace hastings::theory
