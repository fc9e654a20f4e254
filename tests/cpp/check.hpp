// A minimal test harness, so that the tests need nothing that the library does not.
#pragma once
#include <cmath>
#include <stdexcept>
#include <vector>

#include "hastings/base/text.hpp"

namespace check {

struct Test {
  const char* name;
  void (*body)();
};

inline std::vector<Test> tests;

inline void that(bool holds, const std::string& what, const char* file, int line) {
  if (!holds) throw std::runtime_error(hastings::text(file, ':', line, ": ", what));
}

inline void near(double value, double expected, double tolerance, const char* file, int line) {
  that(std::abs(value - expected) <= tolerance,
       hastings::text(value, " is not within ", tolerance, " of ", expected), file, line);
}

}  // namespace check

#define TEST(name)                                         \
  static void name();                                      \
  [[maybe_unused]] static const auto name##_entry =        \
      check::tests.emplace_back(check::Test{#name, name}); \
  static void name()
#define CHECK(...) check::that((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define CHECK_NEAR(value, expected, tolerance) \
  check::near(value, expected, tolerance, __FILE__, __LINE__)
