#include "check.hpp"
#include "hastings/theory/coupled_hastings.hpp"
#include "hastings/theory/stairway.hpp"

namespace theory_tests {

using namespace hastings;
using namespace hastings::theory;

// Each tolerance on a simulated mean is at least four standard errors.
TEST(couplings_of_two_normals_are_maximal_and_keep_the_second_law) {
  constexpr Index draws = 200'000;
  const Real x(0.0), y(1.0);
  for (const bool reflect : {true, false}) {
    Random random(1, 0);
    Reflection reflection(Shape::isotropic(1, 1));
    Real met(0.0), sum(0.0), squares(0.0);
    for (Index n = 0; n < draws / lanes; ++n) {
      Real first = random.normal(), second, trial;
      if (reflect) {
        reflection.couple({&x, 1}, {&y, 1}, {&first, 1}, {&second, 1}, random);
      } else {
        couple_maximally(
            {&first, 1}, {&second, 1}, {&trial, 1}, Mask(true), random,
            [&](Coordinates value) { value[0] = y + random.normal(); },
            [&](ConstCoordinates value) { return value[0] - 0.5; });
      }
      met += only(first == second, 1.0), sum += second, squares += square(second - y);
    }
    CHECK_NEAR(reduce_add(met) / draws, 0.617075, 0.0044);
    CHECK_NEAR(reduce_add(sum) / draws, 1, 0.009);
    CHECK_NEAR(reduce_add(squares) / draws, 1, 0.013);
  }
}

TEST(corrections_count_the_averaged_times_that_reach_them) {
  for (Index lag = 1; lag < 5; ++lag) {
    for (Index last = 2; last < 9; ++last) {
      const Lagging plan{.lag = lag, .first = 2, .last = last};
      for (Index t = 0; t < 30; ++t) {
        double expected = 0;
        for (Index earlier = t - lag; earlier >= 0; earlier -= lag) expected += plan.share(earlier);
        CHECK_NEAR(plan.correction(t), expected, 1e-14);
      }
    }
  }
}

TEST(a_coupled_walk_is_composed_without_type_erasure) {
  constexpr Index count = 4001;
  Density density(Lanewise{[](ConstCoordinates x) { return -0.5 * x[0] * x[0]; }});
  CoupledHastings kernel(WalkProposals(RandomWalk(Shape::isotropic(1, 2))));
  const Matrix starts = Matrix::Constant(1, count, 4);
  Pairs pairs{chains_at(starts, 1), chains_at(starts, 1)};
  Real weights(0.0), sum(0.0);
  const auto weigh = [&](ConstCoordinates x, Index, Real weight) {
    weights += weight, sum += weight * x[0];
  };
  const auto times =
      meeting_times(pairs, kernel, density, {.lag = 20, .first = 0, .last = 9}, weigh, [] {});
  for (Index j = 0; j < count; ++j) CHECK(lane_of(times[j / lanes], j % lanes) < 200);
  CHECK_NEAR(reduce_add(weights), count, 1e-8);
  CHECK_NEAR(reduce_add(sum) / count, 0, 0.12);
}

TEST(stairway_chains_do_not_depend_on_their_neighbours) {
  const std::vector<double> leans(1000, 0.4);
  StairwayChains few(1, 7), many(19, 7);
  few.advance(leans), many.advance(leans);
  CHECK(few.height(0) == many.height(0));
  for (Index j = 0; j < 19; ++j) CHECK_NEAR(many.height(j), 391.76, 5 * 18.89);
}

}  // namespace theory_tests
