#pragma once
#include "hastings/kernels/kernel.hpp"

namespace hastings {

/// Redraws a block of the state x from its law given the rest, in the active lanes only.
template <class C>
concept Conditional =
    requires(C conditional, Coordinates x, Random& random, Mask active, Index first_chain) {
      conditional.draw(x, random, active, first_chain);
    };

/// A Gibbs update. The log density is not computed until something needs it.
template <Conditional C>
class Gibbs : public Kernel {
 public:
  /// After each of the first `checks` steps the state is checked to be in the support.
  Gibbs(C conditional, Block block, Index checks = 0)
      : conditional(std::move(conditional)),
        block_(std::make_shared<const Block>(std::move(block))),
        checks_(checks) {}

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    for (Index pack = 0; pack < chains.packs(); ++pack) {
      const auto [random, active, first_chain] = chains.pack(pack);
      if (none(active)) continue;
      conditional.draw(chains.points[pack], random, active, first_chain);
      chains.invalidate(pack, active);
    }
    if (checks_ > 0) --checks_, chains.refresh(density);
  }

  Needs needs() const { return {.updates = std::max(1.0, double(block_->size()))}; }
  void describe(Plan& plan) const { plan.push_back({"Gibbs", *block_}); }

  void persist(Archive& archive) {
    archive.state_of(conditional);
    archive(checks_);
  }

  C conditional;

 private:
  std::shared_ptr<const Block> block_;
  Index checks_;
};

/// A conditional from `void draw(std::span<double> x, ScalarRandom&)`, for one chain at a time.
template <class Draw>
struct EachConditional {
  Draw function;

  void draw(Coordinates x, Random& random, Mask active, Index) {
    const Word seeds = random.bits();
    for_each_lane(active, [&](Index lane) {
      ScalarRandom own(lane_of(seeds, lane));
      std::vector<double> point = point_in_lane(x, lane);
      function(std::span<double>(point), own);
      write_lane(x, lane, point.data());
    });
  }
};

template <class Draw>
EachConditional(Draw) -> EachConditional<Draw>;

}  // namespace hastings
