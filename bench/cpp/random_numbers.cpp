// The cost of one variate of each kind.
#include <cstdio>

#include "hastings/random/random.hpp"
#include "hastings/run/parallel.hpp"

using namespace hastings;

void time(const char* name, auto variate) {
  constexpr Index count = 5'000'000;
  Random random(1, 0);
  Real sum(0.0);
  const Stopwatch watch;
  for (Index i = 0; i < count; ++i) sum += variate(random);
  const double variates = count * lanes;
  std::printf("%-12s %5.2f ns (mean %.3f)\n", name, 1e9 * watch.seconds() / variates,
              reduce_add(sum) / variates);
}

int main() {
  time("uniform", [](Random& random) { return random.uniform(); });
  time("normal", [](Random& random) { return random.normal(); });
  time("exponential", [](Random& random) { return random.exponential(); });
  time("gamma(3)", [](Random& random) { return random.gamma(3.0); });
  time("beta(2, 3)", [](Random& random) { return random.beta(2.0, 3.0); });
}
