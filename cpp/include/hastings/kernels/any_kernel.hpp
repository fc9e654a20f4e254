#pragma once
#include "hastings/density/any_target.hpp"
#include "hastings/kernels/kernel.hpp"

namespace hastings {

/// Any kernel, for one virtual call per step of a batch. Use it to choose kernels at run time, or
/// to put different ones in a scan.
template <class Target = AnyTarget>
class AnyKernel {
 public:
  template <std::derived_from<Kernel> K>
  AnyKernel(K kernel) : self_(std::make_unique<Holder<K>>(std::move(kernel))) {}

  void step(Chains<>& chains, Density<Target>& density) { self_->step(chains, density); }
  Needs needs() const { return self_->needs(); }
  void start(Setup& setup) { self_->start(setup); }
  void declare(Declared& declared) { self_->declare(declared); }
  void absorb(const AnyKernel& other) { self_->absorb(*other.self_); }
  void adapt(const Epoch& epoch) { self_->adapt(epoch); }
  void describe(Plan& plan) const { self_->describe(plan); }
  void persist(Archive& archive) { self_->persist(archive); }

 private:
  struct Interface {
    virtual ~Interface() = default;
    virtual std::unique_ptr<Interface> clone() const = 0;
    virtual void step(Chains<>&, Density<Target>&) = 0;
    virtual Needs needs() const = 0;
    virtual void start(Setup&) = 0;
    virtual void declare(Declared&) = 0;
    virtual void absorb(const Interface&) = 0;
    virtual void adapt(const Epoch&) = 0;
    virtual void describe(Plan&) const = 0;
    virtual void persist(Archive&) = 0;
  };

  template <class K>
  struct Holder final : Interface {
    explicit Holder(K held) : kernel(std::move(held)) {}
    std::unique_ptr<Interface> clone() const override { return std::make_unique<Holder>(*this); }
    void step(Chains<>& chains, Density<Target>& density) override { kernel.step(chains, density); }
    Needs needs() const override { return kernel.needs(); }
    void start(Setup& setup) override { kernel.start(setup); }
    void declare(Declared& declared) override { kernel.declare(declared); }
    void absorb(const Interface& other) override {
      kernel.absorb(static_cast<const Holder&>(other).kernel);
    }
    void adapt(const Epoch& epoch) override { kernel.adapt(epoch); }
    void describe(Plan& plan) const override { kernel.describe(plan); }
    void persist(Archive& archive) override { kernel.persist(archive); }
    K kernel;
  };

  Cloned<Interface> self_;
};

}  // namespace hastings
