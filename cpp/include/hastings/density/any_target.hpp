#pragma once
#include <memory>

#include "hastings/density/target.hpp"

namespace hastings {

/// A polymorphic object with the semantics of a value. `Interface` has `clone()`.
template <class Interface>
class Cloned {
 public:
  explicit Cloned(std::unique_ptr<Interface> object) : object_(std::move(object)) {}
  Cloned(const Cloned& other) : object_(other.object_->clone()) {}
  Cloned(Cloned&&) noexcept = default;
  Cloned& operator=(Cloned other) noexcept { return object_.swap(other.object_), *this; }
  Interface* operator->() const { return object_.get(); }
  Interface& operator*() const { return *object_; }

 private:
  std::unique_ptr<Interface> object_;
};

/// Any target, for one virtual call per batch. Kernels compiled for it serve every target.
class AnyTarget {
 public:
  template <class Target>
    requires(!std::same_as<Target, AnyTarget> && (BatchTarget<Target> || LaneTarget<Target>))
  AnyTarget(Target target) : self_(std::make_unique<Holder<Target>>(std::move(target))) {}

  void evaluate(const Points& points, std::span<const Mask> active, std::span<Real> out) {
    self_->evaluate(points, active, out);
  }
  void evaluate(const Points& points, std::span<const Mask> active, std::span<Real> out,
                Points& gradients) {
    self_->evaluate(points, active, out, gradients);
  }
  Costs costs() const { return self_->costs; }
  bool knows_changes() const { return self_->knows_changes; }
  Real change(ConstCoordinates x, Index i, Real value) { return self_->change(x, i, value); }

 private:
  struct Interface {
    virtual ~Interface() = default;
    virtual std::unique_ptr<Interface> clone() const = 0;
    virtual void evaluate(const Points&, std::span<const Mask>, std::span<Real>) = 0;
    virtual void evaluate(const Points&, std::span<const Mask>, std::span<Real>, Points&) = 0;
    virtual Real change(ConstCoordinates, Index, Real) = 0;
    bool knows_changes = false;
    Costs costs;
  };

  template <class Target>
  struct Holder final : Interface {
    explicit Holder(Target held) : target(std::move(held)) {
      knows_changes = hastings::knows_changes(target);
      costs = costs_of(target);
    }
    std::unique_ptr<Interface> clone() const override { return std::make_unique<Holder>(*this); }
    void evaluate(const Points& points, std::span<const Mask> active,
                  std::span<Real> out) override {
      hastings::evaluate(target, points, active, out);
    }
    void evaluate(const Points& points, std::span<const Mask> active, std::span<Real> out,
                  Points& gradients) override {
      hastings::evaluate(target, points, active, out, gradients);
    }
    Real change(ConstCoordinates x, Index i, Real value) override {
      if constexpr (LocalTarget<Target>) return target.change(x, i, value);
      return not_a_number;
    }
    Target target;
  };

  Cloned<Interface> self_;
};

}  // namespace hastings
