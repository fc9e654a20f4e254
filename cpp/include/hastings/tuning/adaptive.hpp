#pragma once
#include "hastings/kernels/hastings.hpp"

namespace hastings {

/// The base of the rules that tune a proposal. A rule adds `start(proposal, block, setup)` and
/// `adapt(proposal, epoch)`, and may watch every step.
struct Rule {
  void observe(auto& /*proposal*/, ConstCoordinates /*x*/, ConstCoordinates /*y*/,
               Real /*log_ratio*/, Mask) {}
  void absorb(const Rule&) {}
  void persist(Archive&) {}
};

/// A Hastings kernel whose proposal is tuned by a rule, during warm-up or for ever.
template <class P, class Acceptance, class R>
class Adaptive : public Kernel {
 public:
  Adaptive(Hastings<P, Acceptance> kernel, R rule, bool keep_adapting = false)
      : kernel(std::move(kernel)), rule_(std::move(rule)), keep_adapting_(keep_adapting) {}

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    kernel.step(chains, density, [&](ConstCoordinates x, ConstCoordinates y, Real ratio, Mask in) {
      if (adapting_) rule_.observe(kernel.proposal, x, y, ratio, in);
    });
  }

  Needs needs() const {
    return {.tunes = true,
            .keeps_adapting = keep_adapting_,
            .warmup_ess = rule_.warmup_ess(kernel.proposal)};
  }

  void start(Setup& setup) {
    adapting_ = setup.warms_up || keep_adapting_;
    rule_.start(kernel.proposal, kernel.block, setup);
  }

  void declare(Declared& declared) { kernel.declare(declared); }

  void absorb(const Adaptive& other) {
    kernel.absorb(other.kernel);
    rule_.absorb(other.rule_);
  }

  void adapt(const Epoch& epoch) {
    kernel.adapt(epoch);
    if (adapting_) rule_.adapt(kernel.proposal, epoch);
    adapting_ = epoch.more_warmup || keep_adapting_;
  }

  void describe(Plan& plan) const { kernel.describe(plan); }

  void persist(Archive& archive) { archive(kernel, rule_, adapting_); }

  Hastings<P, Acceptance> kernel;

 private:
  R rule_;
  bool keep_adapting_;
  bool adapting_ = true;
};

}  // namespace hastings
