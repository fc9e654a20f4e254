// Each change of coordinates against its definition: its inverse, and finite differences.
#include <Eigen/LU>

#include "check.hpp"
#include "hastings/proposals/transformed.hpp"
#include "hastings/random/xoshiro.hpp"

namespace transformation_tests {
using namespace hastings;

constexpr Index dim = 4;

Vector random_point(ScalarRandom& random, double reach) {
  return Vector::NullaryExpr(dim, [&] { return reach * (2 * random.uniform() - 1); });
}

/// log |det| of the derivative of a map.
double log_determinant(const std::function<Vector(Vector)>& map, const Vector& at) {
  Matrix derivative(dim, dim);
  for (Index i = 0; i < dim; ++i) {
    const Vector step = 1e-6 * Vector::Unit(dim, i);
    derivative.col(i) = (map(at + step) - map(at - step)) / 2e-6;
  }
  return std::log(std::abs(derivative.determinant()));
}

/// The error of the log Jacobian that `constrain` returns at u. Checks that `unconstrain` undoes it
/// and returns the same, and that a pack gets the values of a point.
template <class Map>
double jacobian_error(const Map& map, const Vector& u) {
  Vector x = u;
  const double claimed = map.constrain(x.data());
  Vector back = x;
  CHECK_NEAR(map.unconstrain(back.data()), claimed, 1e-8);
  CHECK((back - u).norm() < 1e-8);

  std::vector<Real> pack(u.begin(), u.end());
  CHECK_NEAR(lane_of(map.constrain(pack.data()), lanes - 1), claimed, 1e-9);
  for (Index i = 0; i < dim; ++i) CHECK_NEAR(lane_of(pack[i], 0), x[i], 1e-9);
  CHECK_NEAR(lane_of(map.unconstrain(pack.data()), 0), claimed, 1e-8);
  for (Index i = 0; i < dim; ++i) CHECK_NEAR(lane_of(pack[i], lanes - 1), u[i], 1e-8);
  return claimed - log_determinant([&](Vector v) { return map.constrain(v.data()), v; }, u);
}

const Bijector bijector{{{0, -2, infinity}, {1, -infinity, 3}, {3, -1, 4}}};

TEST(a_bijector_has_its_jacobian_and_carries_gradients_over) {
  ScalarRandom random(1);
  const Vector slope = random_point(random, 2);  // Of a log density that is linear in x.
  const auto height = [&](Vector u) {
    const double log_jacobian = bijector.constrain(u.data());
    return slope.dot(u) + log_jacobian;
  };
  for (int trial = 0; trial < 100; ++trial) {
    const Vector u = random_point(random, 5), x = bijector.constrained(u);
    CHECK_NEAR(jacobian_error(bijector, u), 0, 1e-6);
    CHECK_NEAR(std::log(bijector.slopes(x).prod()), bijector.log_jacobian(x.data()), 1e-10);
    Vector gradient = slope;
    bijector.unconstrain_gradient(x.data(), gradient.data());
    for (Index i = 0; i < dim; ++i) {
      const Vector step = 1e-6 * Vector::Unit(dim, i);
      CHECK_NEAR(gradient[i], (height(u + step) - height(u - step)) / 2e-6, 1e-5);
    }
  }
}

/// A shift keeps volume, so the factor of a transformed one is the Jacobian of the whole move.
struct Shift {
  Real propose(ConstCoordinates x, Coordinates y, Pack) const {
    for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] + 0.3 * double(i) - 0.4;
    return 0.0;
  }
};

TEST(a_proposal_through_a_bijector_carries_its_jacobian) {
  ScalarRandom random(3);
  Random stream(1, 0);
  Transformed proposal(Shift{}, bijector);
  double log_factor = 0;
  const auto move = [&](Vector x) {
    const std::vector<Real> from(x.begin(), x.end());
    std::vector<Real> to = from;
    log_factor = lane_of(proposal.propose(from, to, {stream, Mask(true), 0}), 0);
    read_lane(to, 0, x.data());
    return x;
  };
  for (int trial = 0; trial < 50; ++trial) {
    const Vector x = bijector.constrained(random_point(random, 2));
    const double expected = log_determinant(move, x);
    move(x);
    CHECK_NEAR(log_factor, expected, 1e-5);
  }
}

}  // namespace transformation_tests
