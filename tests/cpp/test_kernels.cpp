#include <map>

#include "check.hpp"
#include "hastings/kernels/gibbs.hpp"
#include "hastings/kernels/scans.hpp"
#include "hastings/run/batches.hpp"
#include "hastings/run/run.hpp"
#include "hastings/targets/gaussian.hpp"
#include "hastings/tuning/random_walk_rules.hpp"
#include "statistics.hpp"

namespace kernel_tests {
using namespace hastings;

template <class Acceptance>
double alpha(Acceptance rule, double numerator, double denominator) {
  const auto of_ratio = [&](Real ratio, Mask active) { return rule.probability(ratio, active); };
  return lane_of(
      acceptance_probability(std::log(numerator), std::log(denominator), Mask(true), of_ratio), 0);
}

TEST(acceptance_rules_are_balanced_and_handle_zeros) {
  const auto verify = [](auto rule, double at_one_third) {
    CHECK_NEAR(alpha(rule, 1, 3), at_one_third, 1e-15);
    for (const double ratio : {1.0, 1.7, 1e5, 1e200})
      CHECK_NEAR(alpha(rule, ratio, 1), ratio * alpha(rule, 1, ratio), 1e-12);
    CHECK(alpha(rule, 1e300, 1e-300) <= 1 && alpha(rule, 1e300, 1e-300) >= 0.49);
    CHECK(alpha(rule, 0, 1) == 0 && alpha(rule, 1, 0) == 1 && alpha(rule, 0, 0) == 1);
    CHECK(alpha(rule, not_a_number, 1) == 0);
  };
  verify(Metropolis(), 1.0 / 3);
  verify(Barker(), 0.25);
  verify(Balancing{[](double r) { return r / 2; }}, 1.0 / 6);
}

TEST(hastings_samples_permutations) {
  using Order = std::array<int, 4>;
  const auto log_weight = [](const Order& order) {  // Spearman's footrule.
    double distance = 0;
    for (int i = 0; i < 4; ++i) distance += std::abs(order[i] - i);
    return -0.5 * distance;
  };
  Hastings kernel(EachChain([](Order& order, ScalarRandom& random) {
    std::swap(order[random.below(4)], order[random.below(4)]);
    return 0.0;
  }));
  constexpr Index count = 16000;
  Order order{0, 1, 2, 3};
  Chains chains(Objects(order, packs_for(count)), count, 1);
  Density density{Pointwise(log_weight)};
  for (int step = 0; step < 80; ++step) kernel.step(chains, density);

  std::map<Order, double> visits, weights;
  for (Index j = 0; j < count; ++j) ++visits[chains.points[j / lanes][j % lanes]];
  double total = 0;
  do total += weights[order] = std::exp(log_weight(order));
  while (std::ranges::next_permutation(order).found);
  for (const auto& [state, weight] : weights)
    CHECK(check::plausible(visits[state], count, weight / total));
}

struct CountingNormal {
  Index wholes = 0;
  Real log_density(ConstCoordinates x) {
    ++wholes;
    Real sum(0.0);
    for (const Real& coordinate : x) sum -= 0.5 * coordinate * coordinate;
    return sum;
  }
  Real change(ConstCoordinates x, Index i, Real value) const {
    return 0.5 * (square(x[i]) - square(value));
  }
};

TEST(a_sweep_asks_a_local_target_only_for_changes) {
  std::vector<Hastings<RandomWalk>> steps;
  for (Index i = 0; i < 3; ++i)
    steps.emplace_back(RandomWalk(Shape::isotropic(1, 2.4)), Metropolis(), Block{i});
  FixedScan scan(steps);
  Chains<> chains = chains_at(Matrix::Ones(3, 8000), 1);
  Density density{CountingNormal()};
  for (int sweep = 0; sweep < 40; ++sweep) scan.step(chains, density);
  CHECK(density.target.wholes == 0);
  std::vector<double> last;
  for (Index j = 0; j < 8000; ++j) last.push_back(lane_of(chains.points[j / lanes][2], j % lanes));
  CHECK(check::follows(last, check::normal_cdf));
}

TEST(own_conditional_moves_only_active_chains) {
  Gibbs kernel(EachConditional{[](std::span<double> x, ScalarRandom& random) {
                 x[0] = 1 + random.uniform();
               }},
               {0});
  Chains<> chains = chains_at(Matrix::Zero(1, lanes), 1);
  Density density{CountingNormal()};
  chains.active[0] = first_lanes(1);
  kernel.step(chains, density);
  chains.refresh(density);
  CHECK(all((chains.points[0][0] >= 1.0) == first_lanes(1)));
  CHECK(all(chains.log_density[0] == -0.5 * square(chains.points[0][0])));
}

TEST(robust_update_has_its_exact_values) {
  const Shape shape = Shape::triangular(Matrix{{2, 0}, {1, 1}});
  const Vector step{{6, 7}};
  CHECK(robust_update(shape, step, 0.5 * (1 - 0.234))
            .dense()
            .isApprox(Matrix{{2.133429, 0}, {1.239057, 1.102460}}, 1e-6));
  CHECK(robust_update(shape, step, 0.5 * (0 - 0.234))
            .dense()
            .isApprox(Matrix{{1.957427, 0}, {0.921332, 0.960118}}, 1e-6));
}

Matrix graded_covariance() {
  return Matrix::NullaryExpr(10, 10, [](Index i, Index j) {
    return double((i + 1) * (j + 1)) * std::pow(0.9, std::abs(i - j));
  });
}

/// The eigenvalues of the learned proposal covariance relative to the target's, from the identity.
template <class R>
Vector learned_eigenvalues(R rule, Index slice) {
  struct Spy : Adaptive<WarpedWalk, Metropolis, R> {
    Matrix* learned;
    void adapt(const Epoch& epoch) {
      Adaptive<WarpedWalk, Metropolis, R>::adapt(epoch);
      *learned = this->kernel.proposal.inner.shape.dense();
    }
  };
  const Shape truth = Shape::of_covariance(graded_covariance());
  Matrix learned;
  const Spy kernel{{Hastings(WarpedWalk(RandomWalk(Shape::isotropic(10, 1)))), rule}, &learned};
  Run run(std::make_unique<Batches<targets::Elliptical, Spy>>(
              targets::Elliptical({Vector::Zero(10), truth}), kernel),
          Space{10}, Vector::Zero(10), true, {.chains = 8, .draws = 1, .warmup = 25000});
  while (!run.finished()) run.advance(slice);
  return Spectrum(gram(truth.inverse() * learned)).values;
}

double inhomogeneity(const Vector& values) {
  return 10 * values.sum() / square(values.cwiseSqrt().sum());
}

TEST(adaptive_metropolis_learns_the_shape_however_it_is_paused) {
  const Vector values = learned_eigenvalues(AdaptiveMetropolis(Begin::as_given), 1000000);
  CHECK(inhomogeneity(values) < 1.01);
  CHECK(values == learned_eigenvalues(AdaptiveMetropolis(Begin::as_given), 7));
}

TEST(robust_adaptation_reaches_its_fixed_point) {
  const Vector values = learned_eigenvalues(RobustAdaptiveMetropolis(Begin::as_given), 1000000);
  CHECK(inhomogeneity(values) < 1.01);
  CHECK_NEAR(std::sqrt(values.sum()), 2.5332, 0.05);
}

}  // namespace kernel_tests
