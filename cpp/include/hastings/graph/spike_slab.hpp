#pragma once
#include "hastings/graph/functions.hpp"
#include "hastings/graph/step.hpp"

namespace hastings::graph {

/// A sweep over the effects of a normal regression that draws each indicator with its effect
/// integrated out, and then the effect (Geweke, 1996).
///
/// `in[0]` is the table X'X. `in[1]` holds, for all effects in turn, their present products with
/// the indicators, X'y, the prior means, precisions and log odds; and last the noise's precision.
/// The output is the indicators, the effects, and X' times the residuals.
inline void select_effects(const Step& step, const Frame& frame, Index count) {
  const Index n = count / 3;
  const Real *present = frame.packs(step.in[1]), *means = present + 2 * n, *precisions = means + n,
             *log_odds = precisions + n, noise = log_odds[n];
  Real *included = frame.packs(step.out), *effects = included + n, *unexplained = effects + n;
  const double* gram = frame.table(step.in[0]);
  const auto explain = [&](Index j, Real change) {
    if (all(change == 0.0)) return;
    for (Index k = 0; k < n; ++k) unexplained[k] -= change * gram[j * n + k];
  };
  std::copy_n(present + n, n, unexplained);
  for (Index j = 0; j < n; ++j) explain(j, present[j]);
  for (Index j = 0; j < n; ++j) {
    const double own = gram[j * n + j];
    const Real variance = 1.0 / (noise * own + precisions[j]), pull = precisions[j] * means[j];
    const Real linear = noise * (unexplained[j] + own * present[j]) + pull;
    const Real evidence = log_odds[j] + 0.5 * (square(linear) * variance - pull * means[j]);
    const Real odds = exponential(evidence) * sqrt(precisions[j] * variance);
    const Real u = frame.random->uniform();
    const Mask in = u < (1.0 - u) * odds;
    included[j] = truth(in);
    effects[j] = select(in, linear * variance, means[j]) +
                 frame.random->normal() * sqrt(select(in, variance, 1.0 / precisions[j]));
    explain(j, only(in, effects[j]) - present[j]);
  }
}

}  // namespace hastings::graph
