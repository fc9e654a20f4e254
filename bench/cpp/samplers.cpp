// The core's speed with statically composed kernels, on one thread.
#include <cstdio>

#include "hastings/hastings.hpp"

using namespace hastings;

template <class Work>
double best_seconds(Work&& work) {
  double best = infinity;
  for (int round = 0; round < 3; ++round) {
    const Stopwatch watch;
    work();
    best = std::min(best, watch.seconds());
  }
  return best;
}

void random_walk(Index dim) {
  const targets::Elliptical target({Vector::Zero(dim), Shape::isotropic(dim, 1)});
  const Hastings kernel(RandomWalk(Shape::isotropic(dim, optimal_scale(dim))));
  const Options options{.chains = 16, .draws = 25, .warmup = 0, .thin = 200000 / dim, .threads = 1};
  const double seconds =
      best_seconds([&] { sample(target, std::vector(dim, 0.0), options, kernel); });
  std::printf("random walk, d = %td: %.1f M steps/s\n", dim,
              400e-6 * double(*options.thin) / seconds);
}

void blocked_gibbs(Index groups) {
  using Model = targets::HierarchicalNormal;
  std::vector<double> y;
  for (Index i = 0; i < groups; ++i)
    y.push_back(1.4 * normal_quantile((double(i) + 0.5) / double(groups)));
  const Model model(y, 1, 2, 2);
  const Block top{model.mu(), model.spread()}, theta = Space{groups}.listed({});
  const FixedScan scan(std::vector{Gibbs(Model::Conditional(model, top), top),
                                   Gibbs(Model::Conditional(model, theta), theta)});
  y.insert(y.end(), {0.0, 1.0});
  const Options options{
      .chains = 16, .draws = 10000000 / groups, .warmup = 0, .keep = top, .threads = 1};
  const double seconds = best_seconds([&] { sample(model, y, options, scan); });
  std::printf("blocked Gibbs, K = %td: %.2f ns a site\n", groups, seconds / 0.16);
}

void tuned_default(const char* name, auto target, Index dim) {
  const Options options{.ess = 10000, .threads = 1};
  const double seconds = best_seconds([&] { sample(target, std::vector(dim, 1.0), options); });
  std::printf("default kernel, %s: %.1f ms to an effective size of 10,000\n", name, 1e3 * seconds);
}

int main() {
  std::printf("%td lanes\n", lanes);
  for (const Index dim : {10, 100}) random_walk(dim);
  for (const Index groups : {1000, 100000}) blocked_gibbs(groups);
  tuned_default("banana", targets::Banana(), 2);
  tuned_default("funnel", targets::Funnel(), 10);
}
