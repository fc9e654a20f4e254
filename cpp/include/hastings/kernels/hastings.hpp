#pragma once
#include "hastings/kernels/acceptance.hpp"
#include "hastings/kernels/kernel.hpp"
#include "hastings/kernels/section.hpp"
#include "hastings/proposals/gradient_proposal.hpp"

namespace hastings {

/// The Hastings (1970) update scheme: propose y from x, then go there if a uniform falls below
/// the acceptance probability. The state is a vector, a block of one, or any copyable object.
template <class P, class Acceptance = Metropolis>
class Hastings : public Kernel {
  static constexpr bool follows_gradient = std::derived_from<P, GradientProposal>;
  static constexpr bool has_momentum = requires(P proposal) { proposal.first_energy(0); };

 public:
  explicit Hastings(P proposal, Acceptance acceptance = {}, Block block = {})
      : proposal(std::move(proposal)), acceptance(std::move(acceptance)), block(std::move(block)) {}

  template <class States, class Target>
  void step(Chains<States>& chains, Density<Target>& density) {
    step(chains, density, [](auto, auto, Real, Mask) {});
  }

  /// Shows each pack's proposal to `observe(x, y, log_ratio, active)` before any chain moves.
  template <class States, class Target, class Observe>
  void step(Chains<States>& chains, Density<Target>& density, Observe&& observe) {
    step(chains, density, observe, [&](Index pack) { return chains.random[pack].uniform(); });
  }

  /// Decides by `uniform(pack)` in place of the chains' own streams.
  template <class States, class Target, class Observe, class Uniform>
  void step(Chains<States>& chains, Density<Target>& density, Observe&& observe,
            Uniform&& uniform) {
    Section section(chains, density, block, follows_gradient);
    std::vector<Real>& log_factor = chains.scratch.log_factor;
    if constexpr (follows_gradient) {
      chains.scratch.wanted = chains.active;
      proposal.propose(section, log_factor);
    } else {
      for (Index pack = 0; pack < chains.packs(); ++pack) {
        section.wanted(pack) = chains.active[pack];
        if (none(chains.active[pack])) continue;
        log_factor[pack] =
            proposal.propose(section.current(pack), section.candidate(pack), chains.pack(pack));
        section.wanted(pack) = chains.active[pack] & (log_factor[pack] > -infinity);
      }
      section.evaluate();
    }
    for (Index pack = 0; pack < chains.packs(); ++pack) {
      const Mask active = chains.active[pack];
      if (none(active)) continue;
      const auto x = section.current(pack);
      const decltype(x) y = section.candidate(pack);
      const Real numerator = section.candidate_log_density(pack) + log_factor[pack];
      const Real denominator = section.current_log_density(pack);
      const Real alpha = probability(x, y, numerator, denominator, active);
      observe(x, y, numerator - denominator, active);
      accepted.add(alpha, active);
      StepReport& report = chains.reports[pack];
      report.add_proposal(alpha, active);
      const Mask moves = uniform(pack) < alpha;
      section.move(pack, moves);
      if constexpr (has_momentum) {
        report.diverged = report.diverged | (active & proposal.diverged(pack));
        // The log ratio of a trajectory is the energy that it has lost.
        const Real energy = proposal.first_energy(pack) - only(moves, numerator - denominator);
        energies_.note(pack, active, energy, chains.log_density[pack]);
      }
    }
  }

  /// The probability of going from x to y; zero in lanes that are not active.
  template <class States>
  Real probability(States x, States y, Real log_numerator, Real log_denominator, Mask active) {
    return acceptance_probability(log_numerator, log_denominator, active, [&](Real ratio, Mask in) {
      return apply_rule(acceptance, x, y, ratio, in);
    });
  }

  void declare(Declared& declared) {
    declared.acceptance = true;
    if constexpr (has_momentum)
      declared.dynamics.push_back({block, proposal.settings().bijector, energies_});
  }

  void absorb(const Hastings& other) {
    accepted.absorb(other.accepted);
    if constexpr (follows_gradient) proposal.absorb(other.proposal);
  }

  void adapt(const Epoch& epoch) {
    accepted.close(epoch);
    energies_.forget();  // They are of this batch's chains, and the kernel is copied to others.
    if constexpr (follows_gradient) proposal.close(epoch.warming_up);
  }

  void describe(Plan& plan) const {
    PlanEntry& entry = plan.emplace_back(PlanEntry{"Hastings", block});
    entry.set("acceptance", accepted.overall().mean());
    describe_proposal(proposal, entry);
  }

  void persist(Archive& archive) {
    archive.state_of(proposal);
    archive(accepted, energies_);
  }

  P proposal;
  Acceptance acceptance;
  Block block;
  Tally accepted;

 private:
  Energies energies_;
};

}  // namespace hastings
