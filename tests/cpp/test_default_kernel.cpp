// Each move of the default kernel, as warm-up leaves it, must keep its target. From exact draws, as
// many chains are then expected to cross any threshold upwards as downwards. All that the tests
// know of the kernel is the contract of one, and the plan that it describes.
#include <map>
#include <random>

#include "check.hpp"
#include "hastings/run/sample.hpp"

namespace default_kernel_tests {
using namespace hastings;

/// It has a banana, two humps, a half line, an interval, and then skewed coordinates.
struct Awkward {
  Index dim;
  bool with_gradient;
  double power = 1;  ///< Any other gives a law that is a little off.

  static constexpr double curve = 0.7, hump = 3;

  bool has_gradient() const { return with_gradient; }
  double cost() const { return 20; }  // So cheap that gradient moves are worth keeping.
  double gradient_cost() const { return 1; }
  Space space() const { return {dim, {{3, 0, infinity}, {4, 0, 1}}}; }

  Real log_density(ConstCoordinates x) const {
    Real sum = -0.5 * (square(x[0]) + square(x[1] - curve * square(x[0])));
    sum += softplus(2 * hump * x[2]) - 0.5 * square(x[2] + hump);
    sum += log(x[3]) - square(x[3]) + log(x[4]) + 2.0 * log1p(-square(x[4]));
    for (Index i = 5; i < dim; ++i) sum -= x[i] + exp(-x[i]);
    return power * sum;
  }

  Real log_density(ConstCoordinates x, Coordinates gradient) const {
    gradient[1] = curve * square(x[0]) - x[1];
    gradient[0] = -x[0] - 2 * curve * x[0] * gradient[1];
    gradient[2] = hump * tanh(hump * x[2]) - x[2];
    gradient[3] = 1.0 / x[3] - 2.0 * x[3];
    gradient[4] = 1.0 / x[4] - 4.0 * x[4] / (1.0 - square(x[4]));
    for (Index i = 5; i < dim; ++i) gradient[i] = exp(-x[i]) - 1.0;
    for (Real& slope : gradient) slope *= power;
    return log_density(x);
  }

  Matrix draw(Index count, ScalarRandom& random) const {
    std::normal_distribution<double> normal;
    const auto exponential = [&] { return -std::log1p(-random.uniform()); };
    Matrix x(dim, count);
    for (Index j = 0; j < count; ++j) {
      x(0, j) = normal(random);
      x(1, j) = normal(random) + curve * square(x(0, j));
      x(2, j) = normal(random);
      x(2, j) += random.uniform() < 0.5 ? hump : -hump;
      x(3, j) = std::sqrt(exponential());
      x(4, j) = std::sqrt(-std::expm1(-exponential() / 3));
      for (Index i = 5; i < dim; ++i) x(i, j) = -std::log(exponential());
    }
    return x;
  }
};

/// A log scale of sd 1.5, four effects around a mean, and that mean; seen through a shear.
struct Hierarchy {
  Index dim = 6;
  bool with_gradient = true;
  double power = 1;

  static constexpr double spread = 1.5, shear = 0.4;

  bool has_gradient() const { return with_gradient; }
  double cost() const { return 20; }
  double gradient_cost() const { return 1; }
  Space space() const { return {dim}; }

  Real log_density(ConstCoordinates x) const {
    std::vector<Real> unused(x.size());
    return log_density(x, unused);
  }

  Real log_density(ConstCoordinates x, Coordinates gradient) const {
    const Real log_scale = x[0] - shear * x[2], precision = exp(-2.0 * log_scale);
    Real squares(0.0);
    gradient[1] = -x[1];
    for (Index i = 2; i < dim; ++i) {
      gradient[1] -= gradient[i] = (x[1] - x[i]) * precision;
      squares += square(x[i] - x[1]) * precision;
    }
    gradient[0] = squares - double(dim - 2) - log_scale / square(spread);
    gradient[2] -= shear * gradient[0];
    for (Real& slope : gradient) slope *= power;
    return -power * (0.5 * (square(log_scale / spread) + square(x[1]) + squares) +
                     double(dim - 2) * log_scale);
  }

  Matrix draw(Index count, ScalarRandom& random) const {
    std::normal_distribution<double> normal;
    Matrix x = Matrix::NullaryExpr(dim, count, [&] { return normal(random); });
    for (auto point : x.colwise()) {
      point.tail(dim - 2) = point[1] + std::exp(spread * point[0]) * point.tail(dim - 2).array();
      point[0] = spread * point[0] + shear * point[2];
    }
    return x;
  }
};

Plan plan_of(const Automatic& kernel) {
  Plan plan;
  kernel.describe(plan);
  return plan;
}

double value_of(const PlanEntry& entry, const std::string& name) {
  const auto found = entry.values.find(name);
  return found == entry.values.end() || std::isnan(found->second[0]) ? -1 : found->second[0];
}

/// Ends an epoch after warm-up, which only brings the plan's acceptance rates up to date.
void close_epoch(Automatic& kernel) {
  kernel.adapt({.warming_up = false, .more_warmup = false, .gain = 0, .draws = Draws()});
}

template <class Target>
Automatic tuned_for(const Target& target, std::uint64_t seed) {
  struct Spy : Automatic {
    Automatic* tuned;
    void adapt(const Epoch& epoch) {
      Automatic::adapt(epoch);
      if (epoch.warming_up) *tuned = *this;
    }
  };
  Automatic tuned;
  ScalarRandom random(~seed);
  Run(std::make_unique<Batches<Target, Spy>>(target, Spy{Automatic(), &tuned}), target.space(),
      target.draw(16, random), false, {.draws = 1, .warmup = 1500, .seed = seed, .threads = 1})
      .finish();
  close_epoch(tuned);
  return tuned;
}

/// Makes the kernel's next move, `repeats` times over.
Matrix step_from(const Matrix& starts, auto& kernel, const auto& target, std::uint64_t seed,
                 Index repeats = 1) {
  Density density(target);
  density.confine(std::make_shared<Space>(target.space()));
  Chains<> chains = chains_at(starts, seed);
  for (Index k = 1; k < repeats; ++k)
    std::remove_cvref_t<decltype(kernel)>(kernel).step(chains, density);
  kernel.step(chains, density);
  Matrix ends(starts.rows(), starts.cols());
  for (Index j = 0; j < ends.cols(); ++j)
    read_lane(chains.points[j / lanes], j % lanes, &ends(0, j));
  return ends;
}

/// The entry of the plan whose acceptance rate a step changes, or 0 if none does.
Index step_and_identify(const Matrix& starts, Automatic& kernel, const auto& target,
                        std::uint64_t seed) {
  const Plan before = plan_of(kernel);
  step_from(starts, kernel, target, seed);
  close_epoch(kernel);
  const Plan after = plan_of(kernel);
  for (Index k = 1; k < std::ssize(after); ++k) {
    if (value_of(after[k], "acceptance") != value_of(before[k], "acceptance")) return k;
  }
  return 0;
}

/// The largest z-score of the net crossings of some quantiles, of each coordinate, of its distance
/// from its mean, and of the log density.
double largest_imbalance(const Matrix& starts, const Matrix& ends, const auto& target,
                         Matrix reference) {
  const Vector centre = mean_of(reference);
  const auto quantities = [&](const Matrix& x) {
    Matrix table(2 * x.rows() + 1, x.cols());
    table << x, (x.colwise() - centre).cwiseAbs(), Density(target).evaluate(x).transpose();
    return table;
  };
  const Matrix before = quantities(starts), after = quantities(ends);
  reference = quantities(reference);
  double largest = 0;
  for (Index i = 0; i < before.rows(); ++i) {
    std::ranges::sort(reference.row(i));
    for (const double level : {0.002, 0.02, 0.15, 0.5, 0.85, 0.98, 0.998}) {
      const double threshold = reference(i, Index(level * double(reference.cols())));
      double net = 0, crossings = 0;
      for (Index j = 0; j < before.cols(); ++j) {
        const int change = (after(i, j) > threshold) - (before(i, j) > threshold);
        net += change, crossings += change * change;
      }
      if (crossings > 0) largest = std::max(largest, std::abs(net) / std::sqrt(crossings));
    }
  }
  return largest;
}

/// Of up to 6 moves and 300 thresholds each, so a right kernel fails about once in 30,000 times.
constexpr double imbalance_limit = 5.6;

#ifdef NDEBUG
constexpr bool full_power = true;
#else  // The sanitizers are a hundred times slower, and need only see each move made.
constexpr bool full_power = false;
#endif

/// `wanted` are the kernels in the plan that must be in use.
void check_every_move(Automatic kernel, const auto& target, const std::vector<std::string>& wanted,
                      std::uint64_t seed) {
  constexpr Index chains = full_power ? 40000 : 400, most_steps = 20000;
  const Plan plan = plan_of(kernel);
  CHECK((plan.back().kernel == "Hamiltonian") == target.with_gradient);

  ScalarRandom random(seed);
  const Matrix few = target.draw(8, random),
               reference = target.draw(full_power ? 2000 : 200, random);
  const Matrix starts = target.draw(chains, random);
  auto wrong = target;
  wrong.power = 0.82;
  std::vector<bool> seen;
  for (const PlanEntry& entry : plan) seen.push_back(std::ranges::count(wanted, entry.kernel) == 0);
  for (Index step = 0; step < most_steps && std::ranges::count(seen, false) > 0; ++step) {
    Automatic first = kernel, second = kernel;
    const Index move = step_and_identify(few, kernel, target, random());
    if (seen[move]) continue;
    seen[move] = true;
    // A short move must be repeated for a fault in it to show.
    Automatic trial = first;
    const double travel = (step_from(reference, trial, target, random()) - reference)
                              .rowwise()
                              .squaredNorm()
                              .maxCoeff() /
                          double(reference.cols());
    const auto repeats = Index(std::clamp(0.3 / travel, 1.0, 40.0));
    const Matrix ends = step_from(starts, first, target, random(), repeats);
    const Matrix wrong_ends = step_from(starts, second, wrong, random(), repeats);
    CHECK((ends.array() != starts.array()).colwise().any().count() > chains / 50);
    CHECK(largest_imbalance(starts, ends, target, reference) < imbalance_limit);
    CHECK(!full_power ||
          largest_imbalance(starts, wrong_ends, target, reference) > imbalance_limit);
  }
  CHECK(std::ranges::count(seen, false) == 0);  // Every move is in use.
}

TEST(every_move_of_the_tuned_default_keeps_the_target) {
  const Awkward target{6, false};
  const Automatic kernel = tuned_for(target, 1);
  CHECK(value_of(plan_of(kernel)[0], "components") > 1);
  CHECK(value_of(plan_of(kernel)[0], "transformed") >= 1);
  check_every_move(kernel, target, {"Independence", "CrankNicolson", "AxisWalk"}, 1);
}

TEST(the_trajectories_of_the_tuned_default_keep_the_target) {
  const Awkward target{12, true};
  check_every_move(tuned_for(target, 1), target, {"Independence", "Hamiltonian"}, 1);
}

TEST(the_tuned_default_finds_a_sheared_neck_and_keeps_its_target) {
  for (const bool with_gradient : {true, false}) {
    const Hierarchy target{.with_gradient = with_gradient};
    check_every_move(tuned_for(target, 1), target, {"Dilation", "Hamiltonian"}, 1);
  }
}

TEST(the_default_can_return_to_warmup_with_no_draws) {
  const Hierarchy target;
  Automatic kernel = tuned_for(target, 1);
  ScalarRandom random(3);
  const Matrix starts = target.draw(full_power ? 4000 : 400, random);
  for (int step = 0; step < 100; ++step) step_from(starts, kernel, target, random());
  const Draws none(16, target.dim);
  kernel.adapt({.warming_up = true, .more_warmup = true, .steps = 9000, .draws = none, .ess = 500});
  CHECK(value_of(plan_of(kernel)[5], "necks") == 1);
}

TEST(trajectories_that_halve_their_step_keep_a_funnel_and_move_in_its_neck) {
  const Hierarchy target;
  ScalarRandom random(2);
  const Matrix starts = target.draw(full_power ? 40000 : 100, random),
               reference = target.draw(2000, random);
  const Block deep = where((starts.row(0) - Hierarchy::shear * starts.row(2)).array() < -2);
  for (const Index halvings : {0, 6}) {
    Hastings kernel(Hamiltonian({.metric = Shape::isotropic(target.dim, 1),
                                 .step_size = 0.5,
                                 .steps = 3,
                                 .jittered = true,
                                 .halvings = halvings}));
    const Matrix ends = step_from(starts, kernel, target, random(), 3);
    CHECK(largest_imbalance(starts, ends, target, reference) < imbalance_limit);
    const Index moved = (ends(0, deep).array() != starts(0, deep).array()).count();
    CHECK((2 * moved > std::ssize(deep)) == (halvings > 0));
  }
}

}  // namespace default_kernel_tests
