#include "hastings/proposals/gradient_settings.hpp"

namespace hastings {

void describe_stride(const Stride& stride, const Divergences& divergences, PlanEntry& entry) {
  const Metric& metric = stride.metric;
  entry.set("step_size", stride.step_size);
  entry.set("scale", metric.standard_deviations());
  entry.set("rank", double(metric.shape().is_diagonal() ? metric.rank() : metric.dim()));
  stride.warp.describe(entry);
  if (divergences.trajectories > 0) entry.set("divergences", divergences.count);
  if (!divergences.matter()) return;
  entry.problems.push_back(text(
      Index(divergences.count), " of ", Index(divergences.trajectories),
      " trajectories diverged after warm-up, so the chains may be missing a region where the "
      "target is too narrow for a step size of ",
      stride.step_size,
      ". Reparameterise: in a hierarchical model, sample standardised effects and multiply them by "
      "their scale. Or set a smaller step_size."));
}

}  // namespace hastings
