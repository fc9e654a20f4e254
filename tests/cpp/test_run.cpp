#include <atomic>

#include "check.hpp"
#include "hastings/kernels/any_kernel.hpp"
#include "hastings/kernels/scans.hpp"
#include "hastings/run/sample.hpp"
#include "hastings/tuning/gradient_kernel.hpp"
#include "hastings/tuning/tuned_slice.hpp"

namespace run_tests {
using namespace hastings;
using Any = AnyKernel<>;

struct Blown {};

/// Calls that the copies of a target may still make between them. Only the last one throws.
using Fuse = std::shared_ptr<std::atomic<Index>>;
constexpr Index never = Index(1) << 60;

struct Logistic {
  Fuse fuse;

  Real log_density(ConstCoordinates x) const {
    // Relaxed, so that the count hides no race from ThreadSanitizer.
    if (fuse->fetch_sub(1, std::memory_order_relaxed) == 1) throw Blown();
    return x[0] - 2.0 * softplus(x[0]) - 0.5 * square(x[1] - x[0]);
  }
};

struct LogisticWithGradient : Logistic {
  using Logistic::log_density;
  Real log_density(ConstCoordinates x, Coordinates gradient) const {
    gradient[0] = x[1] - x[0] - tanh(0.5 * x[0]);
    gradient[1] = x[0] - x[1];
    return log_density(x);
  }
};

struct Case {
  Any kernel;
  bool gradient = false;
  Block keep = {};
  Fuse fuse = std::make_shared<std::atomic<Index>>(never);

  std::unique_ptr<Run> run(Index threads) const {
    const AnyTarget target = gradient ? AnyTarget(LogisticWithGradient{fuse}) : Logistic{fuse};
    return std::make_unique<Run>(
        std::make_unique<Batches<AnyTarget, Any>>(target, kernel, Evaluation::lanes), Space{2},
        Vector::Ones(2), true,
        Options{.draws = 600, .warmup = 100, .keep = keep, .seed = 3, .threads = threads});
  }

  Result unbroken() const {
    const auto whole = run(1);
    whole->finish();
    return whole->result();
  }
};

Any sometimes_trajectories() {
  return RandomScan(std::vector<Any>{GradientKernel<Hamiltonian>(), TunedSlice(0)});
}

std::vector<Case> cases() {
  const std::vector<Any> parts{TunedSlice(0),
                               Hastings(RandomWalk(Shape::isotropic(1, 2)), Metropolis(), {1})};
  return {{Automatic()},
          {Automatic(), true},
          {Automatic(), false, {1}},
          {sometimes_trajectories(), true},
          {FixedScan(parts)},
          {RandomScan(parts)}};
}

bool finishes_as(Run& run, const Result& expected) {
  run.finish();
  const Result result = run.result();
  const Draws &first = result.draws, &second = expected.draws;
  bool same = first.size() == second.size() && result.evaluations == expected.evaluations;
  for (Index chain = 0; same && chain < first.chains(); ++chain) {
    for (Index draw = 0; draw < first.size(); ++draw) {
      same &= std::equal(first.row(chain, draw), first.row(chain, draw) + first.width(),
                         second.row(chain, draw)) &&
              first.log_density(chain, draw) == second.log_density(chain, draw);
      for (const Statistic kind : all_statistics) {
        same = same && first.holds(kind) == second.holds(kind) &&
               (!first.holds(kind) ||
                first.statistic(kind, chain, draw) == second.statistic(kind, chain, draw));
      }
    }
  }
  return same;
}

std::unique_ptr<Run> restored(const Case& test, Run& from) {
  const auto snapshot = from.snapshot();
  const Result so_far = from.result(false);
  auto run = test.run(3);
  run->restore(snapshot, from.journal(), so_far.draws, so_far.last_step);
  return run;
}

template <class Error>
bool throws(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error&) {
    return true;
  }
  return false;
}

TEST(threads_change_no_draw) {
  for (const Case& test : cases()) {
    const auto run = test.run(4);
    run->advance(never);  // Whole epochs at once, which are long enough to be worth threads.
    CHECK(finishes_as(*run, test.unbroken()));
  }
}

TEST(a_result_has_the_statistics_that_its_kernel_declares) {
  CHECK(!Case{TunedSlice(0)}.unbroken().statistic(Statistic::acceptance_rate));
  const Result plain = Case{Automatic()}.unbroken();
  CHECK(plain.statistic(Statistic::acceptance_rate) && !plain.statistic(Statistic::energy));
  const Result result = Case{sometimes_trajectories(), true}.unbroken();
  const Trace energy = result.statistic(Statistic::energy).value();
  const Estimate mean = estimate_mean(energy, infinity);
  const Estimate log_density = result.mean(2);
  // Each of two momenta adds 1/2. False alarms are under 1 in 100,000.
  CHECK_NEAR(mean.value + log_density.value, 1, 4.5 * (mean.error + log_density.error));
}

TEST(a_run_restored_from_a_snapshot_equals_an_unbroken_one) {
  for (const Case& test : cases()) {
    const Result expected = test.unbroken();
    for (const Index steps : {0, 37, 100, 333}) {
      const auto first = test.run(1);
      first->advance(steps);
      CHECK(finishes_as(*restored(test, *first), expected));
    }
  }
}

TEST(a_run_goes_on_after_its_target_throws) {
  for (const Case& test : cases()) {
    const Result expected = test.unbroken();
    const Index calls = never - *test.fuse;
    for (const Index fatal : {Index(2), calls / 20, calls / 2, calls - 1}) {
      *test.fuse = fatal;
      const auto run = test.run(4);
      CHECK(throws<Blown>([&] { run->finish(); }));
      CHECK(finishes_as(*restored(test, *run), expected));
      CHECK(finishes_as(*run, expected));
    }
  }
}

TEST(a_truncated_state_is_refused) {
  for (const Case& test : cases()) {
    const auto first = test.run(1);
    first->advance(150);
    Snapshot cut = *first->snapshot();
    for (size_t size = cut.state.size() - 1; size > 0; size = size * 4 / 5) {
      cut.state.resize(size);
      CHECK(throws<std::invalid_argument>(
          [&] { test.run(1)->restore(std::make_shared<Snapshot>(cut), {}, first->draws(), 150); }));
    }
  }
}

}  // namespace run_tests
