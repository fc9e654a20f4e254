// Samples a density of our own with the tuned default: x ~ N(3, 2^2) and y ~ N(x, 0.1^2).
#include <cstdio>
#include <hastings/run/sample.hpp>

int main() {
  const auto log_density = [](std::span<const double> v) {
    return -0.5 * (hastings::square((v[0] - 3) / 2) + hastings::square((v[1] - v[0]) / 0.1));
  };
  const hastings::Result result = hastings::sample(log_density, {0.0, 0.0}, {.seed = 1});
  const hastings::Estimate product = result.expectation([](auto v) { return v[0] * v[1]; });
  std::printf("E[xy] = %.3f +- %.3f\n", product.value, product.error);
  for (const std::string& problem : result.problems) std::puts(problem.c_str());
  return !result.converged();
}
