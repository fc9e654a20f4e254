#include "hastings/proposals/gradient_settings.hpp"

namespace hastings {

void describe_settings(const GradientSettings& settings, const Divergences& divergences,
                       PlanEntry& entry) {
  const Metric& metric = settings.metric;
  entry.set("step_size", settings.step_size);
  entry.set("scale", metric.standard_deviations());
  entry.set("rank", double(metric.shape().is_diagonal() ? metric.rank() : metric.dim()));
  settings.bijector.describe(entry);
  if (divergences.trajectories > 0) entry.set("divergences", divergences.count);
  if (!divergences.matter()) return;
  entry.problems.push_back(text(
      Index(divergences.count), " of ", Index(divergences.trajectories),
      " trajectories diverged after warm-up, so the chains may be missing a region where the "
      "target is too narrow for a step size of ",
      settings.step_size,
      ". Reparameterise: in a hierarchical model, sample standardised effects and multiply them by "
      "their scale. Or set a smaller step_size."));
}

}  // namespace hastings
