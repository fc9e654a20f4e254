#pragma once
#include "hastings/kernels/chains.hpp"
#include "hastings/proposals/gradient_proposal.hpp"

namespace hastings {

/// The target as a function of one block, with the other coordinates held where they are. A
/// kernel writes values for the block to `candidate`, evaluates them, and moves some chains there.
template <class States, class Target>
class Section {
  static constexpr bool vectors = std::same_as<States, Points>;

 public:
  /// `with_gradients`, candidates are evaluated by `differentiate` alone.
  Section(Chains<States>& chains, Density<Target>& density, const Block& block,
          bool with_gradients = false)
      : chains_(chains), density_(density), block_(block), with_gradients_(with_gradients) {
    if constexpr (vectors) {
      by_change_ = block.size() == 1 && !with_gradients && density.knows_changes();
      if (with_gradients) chains.refresh_gradient(density);
    }
    if (!by_change_) chains.refresh(density);
    if constexpr (vectors) {
      const Index size = block.empty() ? chains.points.dim() : std::ssize(block);
      chains.scratch.candidate.reshape(size, chains.packs());
      if (block.empty()) return;
      chains.scratch.current.reshape(size, chains.packs());
      for (Index pack = 0; pack < chains.packs(); ++pack) {
        gather(chains.points[pack], chains.scratch.current[pack]);
      }
    }
  }

  Index packs() const { return chains_.packs(); }
  Pack pack(Index index) { return chains_.pack(index); }

  auto current(Index pack) const {
    return std::as_const(block_.empty() ? chains_.points : chains_.scratch.current)[pack];
  }
  auto candidate(Index pack) { return chains_.scratch.candidate[pack]; }

  /// These two may share an unknown offset.
  Real current_log_density(Index pack) const {
    return by_change_ ? Real(0.0) : chains_.log_density[pack];
  }
  Real candidate_log_density(Index pack) const { return chains_.scratch.log_density[pack]; }

  /// The lanes in which `evaluate` will compute the candidate's log density.
  Mask& wanted(Index pack) { return chains_.scratch.wanted[pack]; }
  bool any_wanted() const {
    return std::ranges::any_of(chains_.scratch.wanted, [](Mask mask) { return any(mask); });
  }

  void evaluate() {
    auto& [current, candidate, log_factor, log_density, wanted] = chains_.scratch;
    if (block_.empty()) return density_.evaluate(candidate, wanted, log_density, &block_);
    if constexpr (vectors) {
      if (by_change_) {
        for (Index pack = 0; pack < chains_.packs(); ++pack) {
          log_density[pack] =
              density_.change(chains_.points[pack], block_[0], candidate[pack][0], wanted[pack]);
        }
      } else {
        const Visit visit(*this);
        density_.evaluate(chains_.points, wanted, log_density, &block_);
      }
    }
  }

  /// Evaluates the candidate with its gradient.
  void differentiate() {
    auto& scratch = chains_.scratch;
    const Visit visit(*this);
    density_.evaluate(block_.empty() ? scratch.candidate : chains_.points, scratch.wanted,
                      scratch.log_density, chains_.candidate_gradient);
  }

  void read_current_gradient(Index pack, Coordinates out) { gather(chains_.gradient[pack], out); }
  void read_candidate_gradient(Index pack, Coordinates out) {
    gather(chains_.candidate_gradient[pack], out);
  }

  /// Copies these chains' candidates, which have their gradients.
  void set_aside(Index pack, Mask which, Candidates& aside) const {
    aside.points.reshape(chains_.scratch.candidate.dim(), packs());
    aside.gradients.reshape(chains_.points.dim(), packs());
    aside.log_density.resize(packs());
    if (none(which)) return;
    aside.points.copy_where(pack, which, chains_.scratch.candidate);
    aside.gradients.copy_where(pack, which, chains_.candidate_gradient);
    aside.log_density[pack] = select(which, candidate_log_density(pack), aside.log_density[pack]);
  }

  /// Makes those the candidates again.
  void take_up(Index pack, const Candidates& aside) {
    chains_.candidate_gradient.reshape(chains_.points.dim(), packs());
    std::ranges::copy(aside.points[pack], candidate(pack).begin());
    std::ranges::copy(aside.gradients[pack], chains_.candidate_gradient[pack].begin());
    chains_.scratch.log_density[pack] = aside.log_density[pack];
  }

  /// Moves chains to the candidate. Each chain may move once.
  void move(Index pack, Mask moving) {
    if (with_gradients_) {
      chains_.gradient.copy_where(pack, moving, chains_.candidate_gradient);
    } else {
      chains_.stale_gradient[pack] = chains_.stale_gradient[pack] | moving;
    }
    if (by_change_) {
      chains_.invalidate(pack, moving);
    } else {
      chains_.log_density[pack] =
          select(moving, candidate_log_density(pack), chains_.log_density[pack]);
    }
    if (block_.empty()) return chains_.points.copy_where(pack, moving, chains_.scratch.candidate);
    if constexpr (vectors) {
      const Coordinates x = chains_.points[pack];
      for (size_t k = 0; k < block_.size(); ++k) {
        x[block_[k]] = select(moving, candidate(pack)[k], x[block_[k]]);
      }
    }
  }

 private:
  void gather(ConstCoordinates whole, Coordinates out) const {
    if (block_.empty()) std::ranges::copy(whole, out.begin());
    for (size_t k = 0; k < block_.size(); ++k) out[k] = whole[block_[k]];
  }

  /// Holds the candidate in the chains' state, and takes it out again even if the target throws.
  class Visit {
   public:
    explicit Visit(Section& section) : section_(section) { exchange(); }
    ~Visit() { exchange(); }

   private:
    void exchange() {
      for (Index pack = 0; pack < section_.chains_.packs(); ++pack) {
        for (size_t k = 0; k < section_.block_.size(); ++k) {
          std::swap(section_.chains_.points[pack][section_.block_[k]], section_.candidate(pack)[k]);
        }
      }
    }
    Section& section_;
  };

  Chains<States>& chains_;
  Density<Target>& density_;
  const Block& block_;
  bool with_gradients_, by_change_ = false;
};

}  // namespace hastings
