#pragma once
#include "hastings/automatic/automatic.hpp"
#include "hastings/run/batches.hpp"
#include "hastings/run/run.hpp"

namespace hastings {

/// Draws from `target`, starting around `init`. By default it tunes itself, warms up, and runs
/// until it has converged. `space` may give bounds and names.
///
/// `target` is a target type, or a plain `double f(std::span<const double> x)`. It is copied, and
/// the copies are called from several threads at once.
template <class Target, class K = Automatic>
Result sample(Target target, const std::vector<double>& init, const Options& options = {},
              K kernel = K(), Space space = {}) {
  if constexpr (BatchTarget<Target> || LaneTarget<Target>) {
    space.dim = std::ssize(init);
    Run run(std::make_unique<Batches<Target, K>>(std::move(target), std::move(kernel)),
            std::move(space), Vector::Map(init.data(), std::ssize(init)), true, options);
    run.finish();
    return run.result();
  } else {
    return sample(Pointwise(std::move(target)), init, options, std::move(kernel), std::move(space));
  }
}

}  // namespace hastings
