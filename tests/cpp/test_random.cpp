#include "check.hpp"
#include "hastings/random/alias.hpp"
#include "hastings/random/random.hpp"
#include "statistics.hpp"

namespace random_tests {
using namespace hastings;

std::vector<double> draw(Index count, const std::function<Real(Random&)>& variate) {
  Random random(1, 0);
  std::vector<double> sample;
  while (std::ssize(sample) < count) {
    const Real pack = variate(random);
    for (Index lane = 0; lane < lanes; ++lane) sample.push_back(lane_of(pack, lane));
  }
  return sample;
}

/// The gamma distribution function at exp(log_x), by its series.
double gamma_cdf(double shape, double log_x) {
  const double x = std::exp(log_x);
  double term = 1, sum = 1;
  for (double k = 1; term > 1e-16 * sum; ++k) sum += term *= x / (shape + k);
  return sum * std::exp(shape * log_x - x - std::lgamma(shape + 1));
}

TEST(generators_give_their_reference_outputs) {
  SplitMix split{1234567};
  CHECK(split() == 6457827717110365317u && split() == 3203168211198807973u);
  Xoshiro<std::uint64_t> scalar{{1, 2, 3, 4}};
  Xoshiro<Word> packed{{Word(1), Word(2), Word(3), Word(4)}};
  for (const std::uint64_t expected :
       {41943041ull, 58720359ull, 3588806011781223ull, 3591011842654386ull, 9228616714210784205ull,
        9973669472204895162ull, 14011001112246962877ull}) {
    CHECK(scalar() == expected);
    CHECK(all(packed() == Word(expected)));
  }
}

TEST(a_chain_draws_the_same_in_any_lane) {
  Random here(7, 1), there(7, 0);
  for (int step = 0; step < 2000; ++step) {
    Real shapes(0.5), other_shapes(30.0);
    set_lane(shapes, 0, 1.1);
    set_lane(other_shapes, 1, 1.1);
    CHECK(lane_of(here.gamma(shapes), 0) == lane_of(there.gamma(other_shapes), 1));
    CHECK(lane_of(here.normal(), 0) == lane_of(there.normal(), 1));
  }
}

TEST(transforms_match_the_standard_library_to_the_extremes) {
  ScalarRandom bits(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const Word word(trial == 0 ? ~0ull : bits() >> trial % 64);
    const double uniform = lane_of(to_uniform(word), 0);
    CHECK(uniform > 0 && uniform < 1);
    CHECK_NEAR(lane_of(to_exponential(word), 0) / -std::log(uniform), 1, 1e-14);
    Real first, second;
    to_normal_pair(1.0, word, first, second);
    CHECK_NEAR(std::abs(lane_of(first, 0)), std::sqrt(2) * std::sin(uniform * std::numbers::pi / 2),
               1e-12);
    CHECK_NEAR(std::abs(lane_of(second, 0)),
               std::sqrt(2) * std::cos(uniform * std::numbers::pi / 2), 1e-12);
  }
}

TEST(variates_follow_their_laws) {
  const auto normals = draw(200000, &Random::normal);
  CHECK(check::follows(normals, check::normal_cdf));
  CHECK(!check::follows(normals, [](double x) { return check::normal_cdf(x / 1.015); }));
  CHECK(!check::follows(normals, [](double x) { return check::normal_cdf(std::min(x, 3.2)); }));
  CHECK(check::follows(draw(200000, &Random::uniform), [](double u) { return u; }));
  CHECK(
      check::follows(draw(200000, &Random::exponential), [](double x) { return -std::expm1(-x); }));
  for (const double shape : {0.001, 0.3, 1.0, 2.5, 200.0}) {
    const auto cdf = [&](double log_x) { return gamma_cdf(shape, log_x); };
    CHECK(check::follows(draw(50000, [&](Random& r) { return r.log_gamma(shape); }), cdf));
    if (shape > 0.1)
      CHECK(check::follows(draw(50000, [&](Random& r) { return log(r.gamma(shape)); }), cdf));
  }
  CHECK(check::follows(draw(50000, [](Random& r) { return r.beta(0.5, 0.5); }),
                       [](double x) { return 2 * std::asin(std::sqrt(x)) / std::numbers::pi; }));
  CHECK(check::follows(draw(50000, [](Random& r) { return r.beta(0.05, 1.0); }),
                       [](double x) { return std::pow(x, 0.05); }));
}

TEST(far_tails_have_their_mass) {
  constexpr double trials = 4e7;
  Random random(2, 0);
  Index high = 0, low = 0, long_waits = 0;
  for (Index step = 0; step < trials / lanes; ++step) {
    const Real z = random.normal();
    high += count_lanes(z > 4.5);
    low += count_lanes(z < -4.5);
    long_waits += count_lanes(random.exponential() > 12.0);
  }
  CHECK(check::plausible(high, trials, check::normal_cdf(-4.5)));
  CHECK(check::plausible(low, trials, check::normal_cdf(-4.5)));
  CHECK(check::plausible(long_waits, trials, std::exp(-12)));
}

TEST(chains_seeds_and_successive_draws_are_independent) {
  Random random(1, 0), next_chain(1, 1), next_seed(2, 0);
  std::vector<double> across_chains, across_seeds, along;
  for (int step = 0; step < 100000; ++step) {
    const double z = lane_of(random.normal(), 0), partner = lane_of(random.normal(), 0);
    next_chain.normal();
    next_seed.normal();
    across_chains.push_back(std::atan2(partner, lane_of(next_chain.normal(), 0)));
    across_seeds.push_back(std::atan2(partner, lane_of(next_seed.normal(), 0)));
    along.push_back(std::atan2(z, partner));
  }
  for (const auto& angles : {across_chains, across_seeds, along}) {
    CHECK(
        check::follows(angles, [](double angle) { return 0.5 + angle / (2 * std::numbers::pi); }));
  }
}

TEST(categorical_draws_follow_their_weights) {
  const std::vector<double> weights{0, 3, 0.01, 0, 6.99, 0};
  const std::vector<Real> packed(weights.begin(), weights.end());
  const auto by_lanes = draw(200000, [&](Random& r) { return r.categorical(packed); });
  auto by_alias = draw(200000, &Random::uniform);
  const AliasTable table(weights);
  for (double& uniform : by_alias) uniform = double(table(uniform));
  for (size_t k = 0; k < weights.size(); ++k) {
    CHECK(check::plausible(std::ranges::count(by_lanes, k), 200000, weights[k] / 10));
    CHECK(check::plausible(std::ranges::count(by_alias, k), 200000, weights[k] / 10));
  }
}

}  // namespace random_tests
