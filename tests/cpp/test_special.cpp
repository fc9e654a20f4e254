#include "check.hpp"
#include "hastings/special/quantiles.hpp"
#include "hastings/special/tails.hpp"

namespace special_tests {
using namespace hastings;
using namespace hastings::special;

TEST(normal_mass_is_accurate_in_the_tails) {
  CHECK_NEAR(log_normal_mass(-infinity, infinity), 0, 1e-15);
  CHECK_NEAR(log_normal_mass(-1, 1), std::log(0.6826894921370859), 1e-14);
  CHECK_NEAR(log_normal_mass(-infinity, -40), -804.6084420137538, 1e-9);
  CHECK_NEAR(log_normal_mass(40, infinity), -804.6084420137538, 1e-9);
  CHECK_NEAR(log_normal_mass(0, 1e-9), std::log(0.3989422804014327e-9), 1e-9);
}

TEST(the_normal_quantile_inverts_the_distribution_function) {
  for (const double p : {1e-300, 1e-20, 1e-3, 0.1, 0.5, 0.7, 0.999}) {
    CHECK_NEAR(log_ndtr(normal_quantile(p)) / std::log(p), 1, 2e-8);
  }
}

}  // namespace special_tests
