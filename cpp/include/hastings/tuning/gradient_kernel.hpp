#pragma once
#include "hastings/kernels/hastings.hpp"
#include "hastings/proposals/barker.hpp"
#include "hastings/proposals/hamiltonian.hpp"
#include "hastings/tuning/gradient_tuner.hpp"

namespace hastings {

/// A Hastings kernel with a `Hamiltonian`, `Langevin` or `BarkerProposal`, which learns in warm-up
/// whatever its options leave open.
template <class P = Hamiltonian, class Acceptance = Metropolis>
class GradientKernel : public Kernel {
 public:
  explicit GradientKernel(StrideOptions options = {}, Acceptance acceptance = {}, Block block = {})
      : kernel_(P({Shape::isotropic(1, 1)}), std::move(acceptance), std::move(block)),
        options_(std::move(options)) {
    options_.trajectories = std::same_as<P, Hamiltonian>;
  }

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    kernel_.step(chains, density);
  }

  Needs needs() const { return tuner_->needs(); }

  void start(Setup& setup) {
    tuner_ = std::make_shared<GradientTuner>(
        GradientTuner::from_mode_search(setup, kernel_.block, options_));
    kernel_.proposal.install(tuner_->settings());
  }

  void declare(Declared& declared) { kernel_.declare(declared); }

  void absorb(const GradientKernel& other) { kernel_.absorb(other.kernel_); }

  void adapt(const Epoch& epoch) {
    P& proposal = kernel_.proposal;
    kernel_.adapt(epoch);
    tuner_->adapt(epoch, proposal.latest(), proposal.settings().bijector);
    proposal.install(tuner_->settings());
  }

  void describe(Plan& plan) const { kernel_.describe(plan); }

  void persist(Archive& archive) { archive(kernel_, tuner_); }

 private:
  Hastings<P, Acceptance> kernel_;
  StrideOptions options_;
  std::shared_ptr<GradientTuner>
      tuner_;  ///< Shared by the batches, and changed only between epochs.
};

}  // namespace hastings
