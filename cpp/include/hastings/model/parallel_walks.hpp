#pragma once
#include <numeric>
#include <optional>

#include "hastings/kernels/acceptance.hpp"
#include "hastings/kernels/kernel.hpp"
#include "hastings/model/remembered.hpp"

namespace hastings::model {

/// Metropolis steps along many conditionally independent curves through the state at once.
///
/// Each curve is the orbit of a group of moves, with 0 at the present state (Liu and Sabatti,
/// 2000). `prepare` computes what stays fixed along them. From that and the offsets, `height` gives
/// each curve's log density, Jacobian included, and `finish` takes the offsets to the new state.
class ParallelWalks : public Kernel {
 public:
  /// The outputs of `shared` are the last inputs of `prepare`.
  ParallelWalks(std::optional<Remembered> shared, Formula prepare, Formula height,
                Assignment finish, Index steps)
      : shared_(std::move(shared)),
        prepare_(std::move(prepare)),
        height_(std::move(height)),
        finish_(std::move(finish)),
        steps_(steps),
        scales_(height_.size(), Real(1.0)),
        heights_(scales_),
        alphas_(scales_),
        thresholds_(scales_) {}

  template <class Target>
  void step(Chains<>& chains, Density<Target>&) {
    for (Index pack = 0; pack < chains.packs(); ++pack) {
      const auto [random, active, first_chain] = chains.pack(pack);
      if (none(active)) continue;
      if (shared_) {
        const Coordinates totals = prepare_.input().last(shared_->size());
        shared_->at(chains.points[pack], random, pack).for_each_output([&](Index i, Real value) {
          totals[i] = value;
        });
      }
      walk(chains.points[pack], random, active, chains.reports[pack]);
      finish_.draw(chains.points[pack], random, active, first_chain);
      chains.invalidate(pack, active);
    }
  }

  Needs needs() const { return {.updates = double(scales_.size())}; }
  void start(Setup& setup) { tuning_ = setup.warms_up; }
  void declare(Declared& declared) { declared.acceptance = true; }

  void absorb(const ParallelWalks& other) {
    const double share = 1.0 / ++pooled_;
    for (size_t i = 0; tuning_ && i < scales_.size(); ++i) {
      scales_[i] *= exp_moderate(share * log_positive(other.scales_[i] / scales_[i]));
    }
  }

  /// Each lane tunes its own scales within an epoch, and they meet at their geometric mean.
  void adapt(const Epoch& epoch) {
    const Index used = std::min(lanes, epoch.draws.chains());
    for (size_t i = 0; tuning_ && i < scales_.size(); ++i) {
      const double total = reduce_add(only(first_lanes(used), log_positive(scales_[i])));
      scales_[i] = std::exp(total / double(used));
    }
    pooled_ = 1;
    tuning_ = epoch.more_warmup;
    gain_ = std::max(0.2, 0.8 * gain_);
  }

  void describe(Plan& plan) const { plan.push_back({"Metropolis", *finish_.block}); }

  void persist(Archive& archive) { archive(scales_, pooled_, gain_, tuning_); }

 private:
  static constexpr double best_rate = 0.33;

  /// Uniform on two intervals, so no proposal is wasted near 0. `Increments::bactrian` has that
  /// virtue too, but its normal variates would make a model's run up to a tenth slower.
  static Real box_step(Real uniform) {
    const Real centred = 2.0 * uniform - 1.0;
    return centred + select(centred < 0.0, Real(-0.45), Real(0.45));
  }

  void walk(ConstCoordinates x, Random& random, Mask active, StepReport& report) {
    const Coordinates trials = height_.input().last(scales_.size());
    const Coordinates offsets = finish_.formula.input().last(scales_.size());
    prepare_.run(x, random);
    Real* fixed = height_.input().data();
    prepare_.for_each_output([&](Index i, Real value) { fixed[i] = value; });
    std::ranges::fill(trials, Real(0.0));
    std::ranges::fill(offsets, Real(0.0));
    height_.run(x, random);
    std::copy_n(height_.output(0), heights_.size(), heights_.begin());
    for (Index step = 0; step < steps_; ++step) {
      // An occasional step of another size serves where the conditional's width varies.
      const Real luck = random.uniform();
      const Real stretch = select(luck < 0.05, Real(0.15), select(luck > 0.96, Real(5), Real(1)));
      random.fill_uniform(trials);
      for (size_t i = 0; i < scales_.size(); ++i) {
        trials[i] = offsets[i] + stretch * scales_[i] * box_step(trials[i]);
      }
      height_.run(x, random);
      decide(trials, offsets, random, active);
      report.accepted += std::reduce(alphas_.begin(), alphas_.end(), Real(0.0));
      report.proposals += only(active, double(alphas_.size()));
    }
  }

  // Separate short loops, each without a long chain of dependent steps, keep the processor full.
  void decide(ConstCoordinates trials, Coordinates offsets, Random& random, Mask active) {
    const Real* values = height_.output(0);
    const Coordinates heights = heights_, alphas = alphas_, thresholds = thresholds_;
    for (size_t i = 0; i < heights.size(); ++i) {
      alphas[i] =
          acceptance_probability(values[i], heights[i], active & (abs(values[i]) < infinity));
    }
    random.fill_uniform(thresholds);
    for (size_t i = 0; i < heights.size(); ++i) {
      const Mask moves = thresholds[i] < alphas[i];
      offsets[i] = select(moves, trials[i], offsets[i]);
      heights[i] = select(moves, values[i], heights[i]);
    }
    for (size_t i = 0; tuning_ && i < heights.size(); ++i) {
      const Real change = only(active, gain_ * (alphas[i] - best_rate));
      scales_[i] = clip(scales_[i] * (1.0 + change), Real(1e-100), Real(1e100));
    }
  }

  std::optional<Remembered> shared_;
  Formula prepare_, height_;
  Assignment finish_;
  Index steps_;
  std::vector<Real> scales_, heights_, alphas_, thresholds_;
  double pooled_ = 1, gain_ = 1.5;
  bool tuning_ = false;
};

}  // namespace hastings::model
