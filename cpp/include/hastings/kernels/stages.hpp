// What a kernel is told about a run, and what it may ask of it.
#pragma once

#include "hastings/base/plan.hpp"
#include "hastings/density/costs.hpp"
#include "hastings/density/evaluate.hpp"
#include "hastings/diagnostics/draws.hpp"
#include "hastings/random/xoshiro.hpp"

namespace hastings {

/// The run before its first step.
struct Setup {
  const Space& space;
  Matrix starts;       ///< One column per chain. A kernel may move them if `may_move`.
  Vector log_density;  ///< At the starts.
  Evaluate evaluate;
  ScalarRandom random;
  bool warms_up;
  bool may_move;  ///< Never without a warm-up.
  Index batches = 1;
  Costs costs = {};
  Differentiate differentiate = {};  ///< Only if `costs.has_gradient`.
};

/// The run at the end of an epoch.
struct Epoch {
  bool warming_up;   ///< During the epoch that has just ended.
  bool more_warmup;  ///< During the next one.
  Index steps;       ///< Per chain, since the start.
  /// How far adaptation may move towards what it would choose: 1 in warm-up, then a fixed
  /// sequence that tends to 0.
  double gain;
  const Draws& draws;  ///< Of every coordinate: the later half of warm-up, or all since then.
  double ess;          ///< A rough effective size of `draws`.
  Evaluate evaluate;
  Differentiate differentiate = {};
  Index span = 0;         ///< The steps of each chain that `draws` cover.
  double wanted_ess = 0;  ///< About what sampling is to reach.
};

struct Total {
  double sum = 0, count = 0;
  double mean() const { return sum / count; }
  void add(const Total& other) { sum += other.sum, count += other.count; }
};

struct Needs {
  bool tunes = false;
  bool keeps_adapting = false;  ///< After warm-up too.
  bool restart = false;         ///< Start again from where the chains are now.
  double warmup_ess = 0;        ///< The effective draws that tuning should be based on.
  double updates = 1;           ///< Separate updates in one step, on average.
  bool unsettled = false;       ///< Warm-up should go on, or begin again, however well chains mix.
  double leapfrog_steps = 0;    ///< Gradients in one step, if trajectories do most of the moving.
  Index shortest_epoch = 0;     ///< Steps before there can be anything to learn.
  Index least_steps = 0;        ///< Of warm-up and of sampling, since they cost next to nothing.
  bool checks_excursions = false;  ///< Long stays in a tail mean that the kernel has missed mass.

  void include(const Needs& other) {
    checks_excursions |= other.checks_excursions;
    shortest_epoch = std::max(shortest_epoch, other.shortest_epoch);
    tunes |= other.tunes;
    restart |= other.restart;
    keeps_adapting |= other.keeps_adapting;
    warmup_ess = std::max(warmup_ess, other.warmup_ess);
    unsettled |= other.unsettled;
    leapfrog_steps = std::max(leapfrog_steps, other.leapfrog_steps);
  }
};

}  // namespace hastings
