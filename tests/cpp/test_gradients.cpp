#include "check.hpp"
#include "hastings/run/sample.hpp"
#include "hastings/targets/product.hpp"
#include "hastings/tuning/gradient_kernel.hpp"
#include "statistics.hpp"

namespace gradient_tests {
using namespace hastings;
using targets::Law;

const targets::Product skewed({{Law::log_gamma, 0, 1, 2},
                               {Law::gamma, 0, 1, 3},
                               {Law::beta, 0, 1, 2, 4}});
const Bijector bounds{{{1, 0, infinity}, {2, 0, 1}}};
const Matrix starts{{0.3, -1.0, 1.2}, {2.0, 0.7, 4.0}, {0.3, 0.6, 0.1}};

std::vector<Metric> metrics() {
  const Shape diagonal = Shape::diagonal(Vector{{0.7, 0.5, 0.9}});
  return {diagonal, Shape::triangular(Matrix{{0.7, 0, 0}, {0.2, 0.5, 0}, {-0.3, 0.1, 0.8}}),
          Metric(diagonal, Vector{{0.6, 0.0, 0.8}}, Vector{{1.7}})};
}

/// The transformed log density, with a gradient that owes nothing to the code under test.
double height(const Vector& u) {
  const Matrix x = bounds.constrained(u);
  return Density(skewed).evaluate(x)[0] + bounds.log_jacobian(x.data());
}

Vector slopes(const Vector& u) {
  return Vector::NullaryExpr(u.size(), [&](Index i) {
    const Vector step = 1e-5 * Vector::Unit(u.size(), i);
    return (height(u + step) - height(u - step)) / 2e-5;
  });
}

/// Checks each log ratio against the definition. `log_q(move, force)` is in whitened coordinates.
template <class P>
void check_ratios(bool matched, double (*log_q)(const Vector&, const Vector&)) {
  for (const Metric& metric : metrics()) {
    Hastings kernel(
        P({.metric = metric, .step_size = 0.8, .bijector = bounds, .matched = matched}));
    Chains<> chains = chains_at(starts, 1);
    Density density(skewed);
    Index checked = 0;
    for (int step = 0; step < 10; ++step) {
      kernel.step(chains, density, [&](auto x, auto y, Real log_ratio, Mask active) {
        for_each_lane(active, [&](Index lane) {
          const Vector u = bounds.unconstrained(Vector::Map(point_in_lane(x, lane).data(), 3));
          const Vector v = bounds.unconstrained(Vector::Map(point_in_lane(y, lane).data(), 3));
          const Vector move = metric.whiten(v - u);
          const double forth = log_q(move, metric.whiten_gradients(slopes(u)));
          const double back = log_q(-move, metric.whiten_gradients(slopes(v)));
          const double expected = height(v) + back - height(u) - forth;
          CHECK_NEAR(lane_of(log_ratio, lane), expected, 1e-6 * (1 + std::abs(expected)));
          ++checked;
        });
      });
    }
    CHECK(checked == 30);
  }
}

TEST(gradient_proposals_give_the_hastings_ratio) {
  check_ratios<Langevin>(false, [](const Vector& move, const Vector& force) {
    return -0.5 * (move / 0.8 - 0.4 * force).squaredNorm();
  });
  check_ratios<Hamiltonian>(true, [](const Vector& move, const Vector& force) {
    return -0.5 * (move / std::sin(0.8) - std::tan(0.4) * force).squaredNorm();
  });
  check_ratios<BarkerProposal>(false, [](const Vector& move, const Vector& force) {
    return -(1 + (-move.array() * force.array()).exp()).log().sum();
  });
}

Shape correlated(Index dim) {
  return Shape::of_covariance(Matrix::NullaryExpr(dim, dim, [](Index i, Index j) {
    return double((i + 1) * (j + 1)) * std::pow(0.9, std::abs(double(i - j)));
  }));
}

TEST(matched_trajectories_turn_a_gaussian_exactly) {
  const Shape shape = correlated(15);  // Column blocks of every width.
  Density density(targets::Elliptical({Vector::Zero(15), shape}));
  Chains<> chains = chains_at(Matrix::Ones(15, 3), 1);
  const double eighth = std::numbers::pi / 4;
  Hastings kernel(Hamiltonian({.metric = shape, .step_size = eighth, .steps = 4, .matched = true}));
  kernel.step(chains, density);
  for (const Real& x : chains.points[0]) CHECK_NEAR(lane_of(x, 0), -1, 1e-10);
  CHECK(density.evaluations.count == 3 * 5);
  kernel.step(chains, density);
  CHECK(density.evaluations.count == 3 * 9);  // The gradient at the start was kept.
}

TEST(the_kept_gradient_follows_every_kind_of_move) {
  Density density(skewed);
  Chains<> chains = chains_at(starts, 2);
  Hastings block(Langevin({Shape::isotropic(2, 0.2)}), Metropolis(), {2, 0});
  Hastings walk(RandomWalk(Shape::isotropic(3, 0.05)));
  Hastings single(RandomWalk(Shape::isotropic(1, 0.5)), Metropolis(), {0});
  for (int step = 0; step < 60; ++step) {
    if (step % 3 == 0) walk.step(chains, density);
    if (step % 3 == 1) single.step(chains, density);
    block.step(chains, density);
    std::vector<Real> fresh(3);
    const Real value = skewed.log_density(chains.points[0], fresh);
    CHECK_NEAR(lane_of(chains.log_density[0], 1), lane_of(value, 1), 1e-12);
    for (Index i = 0; i < 3; ++i) {
      CHECK_NEAR(lane_of(chains.gradient[0][i], 1), lane_of(fresh[i], 1), 1e-12);
    }
  }
}

TEST(a_racing_trajectory_is_stopped_before_the_target_sees_it) {
  for (const double limit : {10.0, infinity}) {
    Density density(skewed);
    Chains<> chains = chains_at(Vector{{8.0, 1.0, 0.5}}, 1);  // Where the slope is -3000.
    Hastings kernel(
        Hamiltonian({.metric = Shape::diagonal(Vector{{1, 1e-3, 1e-3}}), .speed_limit = limit}));
    kernel.step(chains, density);
    CHECK(density.evaluations.count == (limit == 10 ? 1 : 2));
  }
}

/// Takes a trajectory for a symmetric proposal.
struct WithoutMomentum : Hamiltonian {
  using Hamiltonian::Hamiltonian;
  void propose(auto& section, std::span<Real> log_factors) {
    Hamiltonian::propose(section, log_factors);
    std::ranges::fill(log_factors, Real(0.0));
  }
};

template <class P>
bool keeps_gumbel(bool matched) {
  constexpr Index count = 8000;
  ScalarRandom random(3);
  const Matrix exact =
      Matrix::NullaryExpr(1, count, [&] { return -std::log(-std::log(random.uniform())); });
  Chains<> chains = chains_at(exact, 4);
  Density density(targets::Product(std::vector{Law{Law::gumbel}}));
  Hastings kernel(P({Shape::isotropic(1, 1), 1.0, 3, {}, true, matched, 2.5}));
  for (int step = 0; step < 6; ++step) kernel.step(chains, density);
  std::vector<double> ends;
  Index moved = 0;
  for (Index j = 0; j < count; ++j) {
    moved += ends.emplace_back(lane_of(chains.points[j / lanes][0], j % lanes)) != exact(0, j);
  }
  return moved > count / 2 &&
         check::follows(ends, [](double x) { return std::exp(-std::exp(-x)); });
}

TEST(jittered_trajectories_keep_a_skewed_law_and_broken_ones_do_not) {
  CHECK(keeps_gumbel<Hamiltonian>(false));
  CHECK(keeps_gumbel<Hamiltonian>(true));
  CHECK(!keeps_gumbel<WithoutMomentum>(false));
}

TEST(a_metric_is_exact_on_a_gaussian_from_points_that_have_not_mixed) {
  const Shape shape = correlated(6);
  const Matrix covariance = gram(shape.dense());
  ScalarRandom random(5);
  const Matrix points = Matrix::NullaryExpr(6, 40, [&] { return 3 + random.uniform(); });
  const Matrix gradients = -product(gram(shape.inverse().dense().transpose()), points);
  const MetricFit fit(points, gradients);
  CHECK(fit.mismatch(shape) < 1 + 1e-9 && fit.mismatch(Shape::isotropic(6, 1)) > 1.1);
  const Matrix wide = shape * (3 * (points.array() - 3)).matrix();
  const Metric metric = MetricFit(wide, -product(gram(shape.inverse().dense().transpose()), wide))
                            .choose(MetricKind::best, {}, 1000);
  CHECK((gram(metric.shape().dense()) - covariance).norm() < 1e-8 * covariance.norm());
}

struct Logistic {
  Real log_density(ConstCoordinates x) const { return x[0] - 2.0 * softplus(x[0]); }
  Real log_density(ConstCoordinates x, Coordinates gradient) const {
    gradient[0] = -tanh(0.5 * x[0]);
    return log_density(x);
  }
};

TEST(a_target_type_with_a_gradient_is_sampled_by_trajectories) {
  const Result result = sample(Logistic(), {3.0}, {.seed = 1}, GradientKernel());
  const Estimate second = result.expectation([](auto x) { return x[0] * x[0]; });
  CHECK(result.converged() && result.plan[0].kernel == "Hamiltonian");
  CHECK_NEAR(second.value, square(std::numbers::pi) / 3, 5 * second.error);
}

}  // namespace gradient_tests
