#include "check.hpp"
#include "hastings/run/sample.hpp"

namespace check_tests {
using namespace hastings;

/// Standard normals, but for the last coordinate, which has this standard deviation.
struct Normals {
  double last_deviation = 1;

  Real log_density(ConstCoordinates x) const {
    Real sum = -0.5 * square(x.back() / last_deviation);
    for (const Real& coordinate : x.first(x.size() - 1)) sum -= 0.5 * square(coordinate);
    return sum;
  }
};

TEST(an_event_that_no_draw_hit_has_the_error_of_the_runs_effective_size) {
  const Result result = sample(Normals(), {0.0}, {.chains = 4, .draws = 2400, .seed = 1},
                               Hastings(RandomWalk(Shape::isotropic(1, 0.6))));
  const Estimate never = result.expectation([](auto x) { return x[0] > 9; });
  const Estimate always = result.expectation([](auto x) { return x[0] < 9; });
  const double ess = diagnose(result.draws.trace(0)).ess_bulk;
  CHECK(never.value == 0 && always.value == 1 && never.error == always.error && ess < 1000);
  CHECK_NEAR(never.error * ess, 2, 0.5);
}

TEST(a_few_independent_hits_count_as_four_more) {
  std::vector<double> hits(4000);
  for (const int count : {0, 1, 5}) {
    for (int k = 0; k < count; ++k) hits[100 + 777 * k] = 1;
    const Estimate estimate = estimate_mean({hits.data(), 4, 1000, 1000, 1});
    CHECK_NEAR(4000 * estimate.error, std::sqrt(count + 4), 0.1);
  }
}

/// Draws every coordinate exactly, but for the last, which takes a small step.
struct SlowInTheLast {
  Real propose(ConstCoordinates x, Coordinates y, Pack pack) const {
    Real log_factor(0.0);
    for (size_t i = 0; i + 1 < x.size(); ++i) {
      y[i] = pack.random.normal();
      log_factor += 0.5 * (square(y[i]) - square(x[i]));
    }
    y.back() = x.back() + pack.random.normal();
    return log_factor;
  }
};

std::unique_ptr<Run> keeping_the_first(Index dim, double last_deviation, Options options) {
  options.keep = {0};
  return std::make_unique<Run>(std::make_unique<Batches<Normals, Hastings<SlowInTheLast>>>(
                                   Normals{last_deviation}, Hastings(SlowInTheLast())),
                               Space{dim}, Vector::Zero(dim), true, options);
}

TEST(a_slow_coordinate_is_found_whether_its_draws_are_held_or_summed) {
  for (const Index dim : {2, 200}) {
    for (const Index chains : {1, 5}) {
      const auto run = keeping_the_first(dim, 6, {chains, 1000, 3000 / chains, 300});
      run->finish();
      const std::vector<std::string> problems = run->result().problems;
      CHECK(!problems.empty() && problems[0].find(text("x[", dim - 1, "]")) != std::string::npos);
    }
  }
}

TEST(a_run_that_outgrows_its_whole_states_resumes_exactly) {
  const Options options{.chains = 6, .ess = 500, .warmup = 50};
  const auto unbroken = keeping_the_first(250, 2, options);
  unbroken->finish();
  const Result expected = unbroken->result();
  CHECK(expected.converged() && expected.last_step > 1000);
  for (const Index steps : {50, 51, 80, 900}) {
    const auto first = keeping_the_first(250, 2, options),
               second = keeping_the_first(250, 2, options);
    first->advance(steps);
    const Result so_far = first->result(false);
    second->restore(first->snapshot(), {}, so_far.draws, so_far.last_step);
    second->finish();
    CHECK(second->result().last_step == expected.last_step);
    CHECK(second->result().mean(0).value == expected.mean(0).value);
  }
}

}  // namespace check_tests
