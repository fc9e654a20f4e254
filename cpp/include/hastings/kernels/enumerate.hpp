#pragma once
#include "hastings/kernels/kernel.hpp"
#include "hastings/kernels/section.hpp"

namespace hastings {

/// An exact Gibbs update of bounded integers, which evaluates every value that they can take.
/// The winner is the largest of the log densities plus Gumbel noise, so nothing is normalised.
class Enumerate : public Kernel {
 public:
  /// The range of each coordinate of the block.
  explicit Enumerate(std::vector<Bound> ranges) : ranges_(std::move(ranges)) {
    for (const Bound& range : ranges_) block_.push_back(range.index);
  }

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    Section section(chains, density, block_);
    winners_.reshape(std::ssize(block_), chains.packs());
    leads_.resize(chains.packs());
    for (Index pack = 0; pack < chains.packs(); ++pack) {
      if (none(chains.active[pack])) continue;
      leads_[pack] = {section.current_log_density(pack) + gumbel(chains.random[pack]), Real(0.0),
                      Mask(false)};
    }
    values_.clear();
    for (const Bound& range : ranges_) values_.push_back(range.low);
    do {
      for (Index pack = 0; pack < chains.packs(); ++pack) {
        Mask differs(false);
        for (size_t k = 0; k < values_.size(); ++k) {
          section.candidate(pack)[k] = values_[k];
          differs = differs | (section.current(pack)[k] != values_[k]);
        }
        section.wanted(pack) = chains.active[pack] & differs;
      }
      section.evaluate();
      for (Index pack = 0; pack < chains.packs(); ++pack) {
        if (none(chains.active[pack])) continue;
        const Real value = section.candidate_log_density(pack),
                   score = value + gumbel(chains.random[pack]);
        Lead& lead = leads_[pack];
        const Mask wins = section.wanted(pack) & (score > lead.score);
        lead = {select(wins, score, lead.score), select(wins, value, lead.log_density),
                lead.moves | wins};
        winners_.copy_where(pack, wins, chains.scratch.candidate);
      }
    } while (next_values());
    for (Index pack = 0; pack < chains.packs(); ++pack) {
      if (none(chains.active[pack])) continue;
      std::ranges::copy(winners_[pack], section.candidate(pack).begin());
      chains.scratch.log_density[pack] = leads_[pack].log_density;
      section.move(pack, leads_[pack].moves);
    }
  }

  Needs needs() const { return {.updates = double(block_.size())}; }
  void describe(Plan& plan) const { plan.push_back({"Enumerate", block_}); }

 private:
  struct Lead {
    Real score, log_density;
    Mask moves;
  };

  static Real gumbel(Random& random) { return -log_positive(random.exponential()); }

  bool next_values() {
    for (size_t k = 0; k < values_.size(); ++k) {
      if (++values_[k] <= ranges_[k].high) return true;
      values_[k] = ranges_[k].low;
    }
    return false;
  }

  std::vector<Bound> ranges_;
  Block block_;
  std::vector<double> values_;
  std::vector<Lead> leads_;
  Points winners_;
};

}  // namespace hastings
