// What kernels report as they step, so that the run can store statistics with each draw.
#pragma once
#include "hastings/random/random.hpp"
#include "hastings/transforms/bijector.hpp"

namespace hastings {

/// What has befallen a pack of chains since the run last looked.
struct StepReport {
  Real accepted{0.0}, proposals{0.0};  ///< The sum of probabilities of accepting, and their count.
  Mask diverged{false};

  /// `probability` must be zero in lanes that are not active.
  void add_proposal(Real probability, Mask active) {
    accepted += probability;
    proposals += only(active, 1.0);
  }
};

/// The energies that a kernel's latest trajectories left the chains with.
class Energies {
 public:
  void note(Index pack, Mask active, Real energy, Real log_density) {
    if (std::ssize(ends_) <= pack) ends_.resize(pack + 1);
    End& end = ends_[pack];
    end.excess = select(active, energy + log_density, end.excess);
    end.log_density = select(active, log_density, end.log_density);
  }

  /// The energy plus the log density, in chains that are still at `log_density`, and NaN in those
  /// that have moved on. Each is given only once.
  Real take_excess(Index pack, Real log_density) {
    const End end = pack < std::ssize(ends_) ? std::exchange(ends_[pack], End()) : End();
    return select(end.log_density == log_density, end.excess, Real(NAN));
  }

  void forget() { ends_.clear(); }
  void persist(Archive& archive) { archive(ends_); }

 private:
  struct End {
    Real excess{NAN}, log_density{NAN};
  };

  std::vector<End> ends_;
};

/// A kernel that gives a block a momentum. It refers to the kernel's own members.
struct Dynamics {
  const Block& block;
  const Bijector& bijector;
  Energies& energies;

  /// What the block adds to minus the log density at x: its kinetic energy, less its log Jacobian.
  /// A chain that is not at the end of a new trajectory gets a fresh momentum, as its next one
  /// would. In equilibrium the energy has the same law either way.
  Real excess_energy(Index pack, ConstCoordinates x, Real log_density, Random& random) const {
    const Real known = energies.take_excess(pack, log_density);
    if (none(isnan(known))) return known;
    Real fresh = random.gamma(0.5 * double(block.empty() ? x.size() : block.size()));
    for (const Bound& bound : bijector.bounds)
      fresh -= Bijector::log_slope(bound, x[block.empty() ? bound.index : block[bound.index]]);
    return select(isnan(known), fresh, known);
  }
};

/// The statistics that a kernel and its parts have to offer.
struct Declared {
  bool acceptance = false;
  std::vector<Dynamics> dynamics;  ///< Any of these brings energies and divergences.
};

}  // namespace hastings
