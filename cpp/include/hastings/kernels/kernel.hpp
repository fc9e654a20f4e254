// What the driver asks of a kernel. Each batch of chains steps its own copy. Between epochs the
// first copy absorbs the others in chain order, adapts, and replaces them.
#pragma once
#include "hastings/kernels/chains.hpp"
#include "hastings/kernels/stages.hpp"

namespace hastings {

/// The base of every kernel. One with nothing to learn adds only `step(chains, density)`, which
/// moves the active chains, and `describe(plan)`.
struct Kernel {
  Needs needs() const { return {}; }
  void start(Setup&) {}
  /// Says what `step` reports, so that it is stored with each draw. A kernel with parts asks each.
  void declare(Declared&) {}
  void absorb(const Kernel&) {}
  void adapt(const Epoch&) {}
  /// Lists whatever `start`, `step` and `adapt` change, so that a run can be resumed.
  void persist(Archive&) {}
};

/// Describes kernels as parts of the one that was described last.
template <class... Kernels>
void describe_inside(Plan& plan, const Kernels&... kernels) {
  const size_t first = plan.size();
  (kernels.describe(plan), ...);
  for (size_t k = first; k < plan.size(); ++k) ++plan[k].depth;
}

/// The mean of a quantity over chains and steps, pooled at the end of each epoch.
class Tally {
 public:
  void add(Real value, Mask where) {
    sum_ += only(where, value);
    count_ += only(where, 1.0);
  }

  void absorb(const Tally& other) { sum_ += other.sum_, count_ += other.count_; }

  void close(const Epoch& epoch) {
    latest_ = {reduce_add(std::exchange(sum_, 0.0)), reduce_add(std::exchange(count_, 0.0))};
    if (std::exchange(warming_up_, epoch.warming_up)) overall_ = {};
    overall_.add(latest_);
  }

  const Total& latest() const { return latest_; }    ///< Over the last epoch.
  const Total& overall() const { return overall_; }  ///< Since warm-up ended.

 private:
  Real sum_{0.0}, count_{0.0};
  Total latest_, overall_;
  bool warming_up_ = true;
};

}  // namespace hastings
