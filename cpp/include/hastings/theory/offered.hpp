#pragma once
#include "hastings/kernels/hastings.hpp"

namespace hastings::theory {

/// A proposal whose candidates were chosen beforehand. It lets the ordinary Hastings kernel
/// decide on moves that come from given uniforms, from a coupling, or from a list of all moves.
struct Offered {
  Points candidates;
  std::vector<Real> log_factors;
  Index first_chain = 0;

  void make_room(const Chains<>& chains, Index size) {
    candidates.reshape(size, chains.packs());
    log_factors.resize(chains.packs(), Real(0.0));
    first_chain = chains.first;
  }

  Real propose(ConstCoordinates, Coordinates y, Pack pack) const {
    const Index index = (pack.first_chain - first_chain) / lanes;
    std::ranges::copy(candidates[index], y.begin());
    return log_factors[index];
  }
};

/// One step that is decided by these uniforms, one for each pack.
template <class Acceptance, class Target>
void step_with(Hastings<Offered, Acceptance>& kernel, Chains<>& chains, Density<Target>& density,
               std::span<const Real> uniforms) {
  kernel.step(
      chains, density, [](auto, auto, Real, Mask) {}, [&](Index pack) { return uniforms[pack]; });
}

/// The values of a block in one pack.
class BlockValues {
 public:
  ConstCoordinates of(ConstCoordinates x, const Block& block) {
    if (block.empty()) return x;
    values_.resize(block.size());
    for (size_t k = 0; k < block.size(); ++k) values_[k] = x[block[k]];
    return values_;
  }

 private:
  std::vector<Real> values_;
};

}  // namespace hastings::theory
