#pragma once
#include "hastings/kernels/kernel.hpp"
#include "hastings/random/alias.hpp"

namespace hastings {

/// What the scans have in common. `K` is one kernel type, or `AnyKernel` for several.
///
/// The chains of a batch share their random choices, so that lanes stay in step. Each is still a
/// valid scan, and in equilibrium they are uncorrelated; but from a common start they err alike,
/// so that is done only when there are several batches for diagnostics to compare. With very many
/// chains, which are wanted for their independence, each again chooses for itself.
template <class K>
class Scan : public Kernel {
 public:
  explicit Scan(std::vector<K> kernels) : kernels(std::move(kernels)) {}

  void start(Setup& setup) {
    shared_ = setup.batches >= 4 && setup.batches <= 64;
    for (K& kernel : kernels) kernel.start(setup);
  }

  void declare(Declared& declared) {
    for (K& kernel : kernels) kernel.declare(declared);
  }

  void absorb(const Scan& other) {
    for (size_t k = 0; k < kernels.size(); ++k) kernels[k].absorb(other.kernels[k]);
  }

  void adapt(const Epoch& epoch) {
    for (K& kernel : kernels) kernel.adapt(epoch);
  }

  void persist(Archive& archive) {
    for (K& kernel : kernels) kernel.persist(archive);
    archive(shared_);
  }

  std::vector<K> kernels;

 protected:
  /// `times(k)` is how often kernel k runs in one step, on average.
  template <class Times>
  Needs needs_of(Times&& times) const {
    Needs all{.updates = 0};
    for (size_t k = 0; k < kernels.size(); ++k) {
      const Needs own = kernels[k].needs();
      all.include(own);
      all.updates += times(k) * own.updates;
      all.least_steps = std::max(all.least_steps, own.least_steps);
    }
    all.least_steps = Index(double(all.least_steps) / std::max(all.updates, 1.0));
    return all;
  }

  void describe_as(PlanEntry entry, Plan& plan) const {
    plan.push_back(std::move(entry));
    for (const K& kernel : kernels) describe_inside(plan, kernel);
  }

  /// The number of chains that choose: one for the whole batch, or every lane.
  Index choosers(const Chains<>& chains) const { return shared_ ? 1 : chains.packs() * lanes; }

  /// Calls `choose(chooser, uniform)` for each.
  template <class Choose>
  void for_each_chooser(Chains<>& chains, Choose&& choose) {
    Real uniform(0.0);
    for (Index j = 0; j < choosers(chains); ++j) {
      if (j % lanes == 0) uniform = chains.random[j / lanes].uniform();
      choose(j, lane_of(uniform, j % lanes));
    }
  }

  /// Calls `run(k)` for each k in `chosen_`, with only the chains that chose it active.
  template <class Run>
  void dispatch(Chains<>& chains, Run&& run) {
    if (shared_) return run(chosen_[0]);
    waiting_ = entered_ = chains.active;
    choices_.resize(chains.packs());
    for (Index j = 0; j < std::ssize(chosen_); ++j)
      set_lane(choices_[j / lanes], j % lanes, double(chosen_[j]));
    for (Index first = 0; first < chains.packs(); ++first) {
      while (any(waiting_[first])) {
        const Index k = chosen_[first * lanes + std::countr_zero(waiting_[first].mask())];
        for (Index pack = 0; pack < chains.packs(); ++pack) {
          chains.active[pack] = waiting_[pack] & (choices_[pack] == double(k));
          waiting_[pack] = waiting_[pack] ^ chains.active[pack];
        }
        run(k);
      }
    }
    chains.active = entered_;
  }

  std::vector<Index> chosen_;

 private:
  bool shared_ = false;
  std::vector<Real> choices_;
  std::vector<Mask> waiting_, entered_;
};

enum class Order {
  forward,
  symmetric,  ///< There and back, with the last kernel once. Reversible if each kernel is.
  permuted    ///< A fresh random order at each step.
};

/// One step applies every kernel.
template <class K>
class FixedScan : public Scan<K> {
 public:
  explicit FixedScan(std::vector<K> kernels, Order order = Order::forward)
      : Scan<K>(std::move(kernels)), order_(order) {}

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    const Index count = std::ssize(this->kernels);
    const auto run = [&](Index k) { this->kernels[k].step(chains, density); };
    if (order_ != Order::permuted) {
      for (Index k = 0; k < count; ++k) run(k);
      for (Index k = count - 2; k >= 0 && order_ == Order::symmetric; --k) run(k);
      return;
    }
    this->chosen_.resize(this->choosers(chains));
    decks_.resize(this->chosen_.size() * count);
    for (Index j = 0; j < std::ssize(decks_); ++j) decks_[j] = j % count;
    for (Index left = count; left > 0; --left) {
      this->for_each_chooser(chains, [&](Index chooser, double uniform) {
        Index* deck = &decks_[chooser * count];
        this->chosen_[chooser] = std::exchange(
            deck[std::min(Index(uniform * double(left)), left - 1)], Index(deck[left - 1]));
      });
      this->dispatch(chains, run);
    }
  }

  Needs needs() const {
    return this->needs_of([&](size_t) { return order_ == Order::symmetric ? 2 : 1; });
  }

  void describe(Plan& plan) const {
    constexpr std::array names{"FixedScan", "FixedScan (symmetric)", "FixedScan (permuted)"};
    this->describe_as({names[int(order_)]}, plan);
  }

 private:
  Order order_;
  std::vector<Index> decks_;
};

/// One step applies one kernel, chosen at random.
template <class K>
class RandomScan : public Scan<K> {
 public:
  /// No weights means equal ones.
  explicit RandomScan(std::vector<K> kernels, const Vector& weights = {})
      : Scan<K>(std::move(kernels)) {
    set_probabilities(weights.size() ? weights : Vector::Ones(std::ssize(this->kernels)));
  }

  const Vector& probabilities() const { return probabilities_; }

  void set_probabilities(const Vector& weights) {
    probabilities_ = weights / weights.sum();
    tabulate();
  }

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    step_with(chains, [&](Index k) { this->kernels[k].step(chains, density); });
  }

  /// Leaves the stepping of the chosen kernel to `run(k)`.
  template <class Run>
  void step_with(Chains<>& chains, Run&& run) {
    this->chosen_.resize(this->choosers(chains));
    this->for_each_chooser(chains, [&](Index chooser, double uniform) {
      this->chosen_[chooser] = (*table_)(uniform);
    });
    this->dispatch(chains, run);
  }

  Needs needs() const {
    Needs all = this->needs_of([&](size_t k) { return probabilities_[k]; });
    all.include({.shortest_epoch = 8 * probabilities_.size()});
    return all;
  }

  void describe(Plan& plan) const {
    PlanEntry entry{"RandomScan"};
    entry.set("probabilities", probabilities_);
    this->describe_as(std::move(entry), plan);
  }

  void persist(Archive& archive) {
    Scan<K>::persist(archive);
    archive(probabilities_);
    if (archive.reads()) tabulate();
  }

 private:
  void tabulate() {
    table_ =
        std::make_shared<const AliasTable>(std::span(probabilities_.data(), probabilities_.size()));
  }

  Vector probabilities_;
  std::shared_ptr<const AliasTable> table_;
};

}  // namespace hastings
