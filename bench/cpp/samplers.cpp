// The core's speed with statically composed kernels, on one thread.
#include <cmath>
#include <random>

#include "hastings/hastings.hpp"
#include "timing.hpp"

using namespace hastings;

void random_walk(Index dim) {
  const targets::Elliptical target({Vector::Zero(dim), Shape::isotropic(dim, 1)});
  const Hastings kernel(RandomWalk(Shape::isotropic(dim, optimal_scale(dim))));
  const Options options{.chains = 16, .draws = 25, .warmup = 0, .thin = 100000 / dim, .threads = 1};
  const double seconds =
      best_seconds([&] { sample(target, std::vector(dim, 0.0), options, kernel); });
  const auto steps = double(*options.chains * *options.draws * *options.thin);
  print_row("Random walk in " + std::to_string(dim) + " dimensions, ns a step",
            1e9 * seconds / steps);
}

void blocked_gibbs(Index groups) {
  using Model = targets::HierarchicalNormal;
  std::vector<double> y;
  for (Index i = 0; i < groups; ++i)
    y.push_back(1.4 * special::normal_quantile((double(i) + 0.5) / double(groups)));
  const Model model(y, 1, 2, 2);
  const Block top{model.mu(), model.spread()}, theta = Space{groups}.listed({});
  const FixedScan scan(std::vector{Gibbs(Model::Conditional(model, top), top),
                                   Gibbs(Model::Conditional(model, theta), theta)});
  y.insert(y.end(), {0.0, 1.0});
  const Options options{
      .chains = 16, .draws = 4000000 / groups, .warmup = 0, .keep = top, .threads = 1};
  const double seconds = best_seconds([&] { sample(model, y, options, scan); });
  const auto sites = double(*options.chains * *options.draws * groups);
  print_row("Blocked Gibbs on " + std::to_string(groups) + " means, ns a site",
            1e9 * seconds / sites);
}

/// Prints NaN for a run that does not converge.
void tuned_default(const std::string& name, auto target, Index dim) {
  const Options options{.max_time = 2, .seed = 1, .threads = 1};
  bool converged = false;
  const double seconds =
      best_seconds([&] { converged = sample(target, std::vector(dim, 0.0), options).converged(); });
  print_row(name + ", ms to converge", converged ? 1e3 * seconds : NAN);
}

/// A line with Student t errors, written once for a double and for a register of chains.
void robust_line(int rows) {
  std::mt19937_64 engine(1);
  std::vector<std::pair<double, double>> points;
  for (int i = 0; i < rows; ++i) {
    const double x = 1 + double(i) / rows;
    points.emplace_back(x, 1 + 2 * x + std::student_t_distribution(4.0)(engine));
  }
  const auto log_density = [&points](auto intercept, auto slope, auto log_scale) {
    using std::exp, std::log;
    const auto precision = exp(-2.0 * log_scale);
    auto value = -double(points.size()) * log_scale;
    for (const auto& [x, y] : points) {
      const auto gap = y - intercept - slope * x;
      value -= 2.5 * log(1.0 + 0.25 * precision * gap * gap);
    }
    return value;
  };
  const std::string name = "Student t line through " + std::to_string(rows) + " points";
  tuned_default(
      name + ", plain", [&](std::span<const double> v) { return log_density(v[0], v[1], v[2]); },
      3);
  tuned_default(name + ", in lanes",
                Lanewise{[&](ConstCoordinates v) { return log_density(v[0], v[1], v[2]); }}, 3);
}

int main() {
  for (const Index dim : {10, 100}) random_walk(dim);
  for (const Index groups : {1000, 100000}) blocked_gibbs(groups);
  for (const int rows : {50, 500, 5000}) robust_line(rows);
}
