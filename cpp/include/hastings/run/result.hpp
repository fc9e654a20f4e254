#pragma once
#include <optional>

#include "hastings/diagnostics/estimate.hpp"
#include "hastings/kernels/stages.hpp"

namespace hastings {

struct Result {
  Draws draws;
  Block columns;  ///< The coordinate in each column of `draws`.
  std::vector<std::string> problems;
  Index evaluations = 0;  ///< Points evaluated, warm-up included.
  Index warmup = 0;       ///< Steps per chain.
  Index thin = 1;
  Index last_step = 0;    ///< That of the newest draw. The others are `thin` apart.
  double ess = infinity;  ///< The least of any quantity, in the bulk or the tails, once judged.
  double ess_left_out = infinity;  ///< The same of the coordinates not in `draws`, judged or not.
  Plan plan;
  std::vector<std::pair<Index, Plan>> history;  ///< The plan after each adaptation, by step.

  bool converged() const { return problems.empty(); }
  Estimate mean(Index column) const { return estimate_mean(draws.trace(column), ess); }

  /// Its value at each chain and draw, if the kernel reports it.
  std::optional<Trace> statistic(Statistic kind) const {
    return draws.holds(kind) ? std::optional(draws.trace(kind)) : std::nullopt;
  }

  /// The mean of `double g(std::span<const double> x)`, with its Monte Carlo error.
  template <class Function>
  Estimate expectation(Function&& g) const {
    std::vector<double> values;
    for (Index chain = 0; chain < draws.chains(); ++chain) {
      for (Index draw = 0; draw < draws.size(); ++draw) {
        values.push_back(g(std::span<const double>(draws.row(chain, draw), draws.width())));
      }
    }
    return estimate_mean({values.data(), draws.chains(), draws.size(), draws.size(), 1}, ess);
  }
};

}  // namespace hastings
