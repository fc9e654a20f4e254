// The cost of one variate of each kind.
#include "hastings/random/random.hpp"
#include "timing.hpp"

using namespace hastings;

volatile double sink;  // Keeps the compiler from dropping the work.

void time(const std::string& name, auto variate) {
  constexpr Index count = 1'000'000;
  Random random(1, 0);
  const double seconds = best_seconds([&] {
    Real sum(0.0);
    for (Index i = 0; i < count; ++i) sum += variate(random);
    sink = reduce_add(sum);
  });
  print_row(name + " variate, ns", 1e9 * seconds / double(count * lanes));
}

int main() {
  time("Uniform", [](Random& random) { return random.uniform(); });
  time("Normal", [](Random& random) { return random.normal(); });
  time("Exponential", [](Random& random) { return random.exponential(); });
  time("Gamma(3)", [](Random& random) { return random.gamma(3.0); });
  time("Beta(2, 3)", [](Random& random) { return random.beta(2.0, 3.0); });
}
