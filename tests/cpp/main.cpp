#include <cstdio>

#include "check.hpp"

/// Runs the tests whose names contain the argument, or all of them.
int main(int count, char** arguments) {
  int passed = 0, failed = 0;
  for (const auto& [name, body] : check::tests) {
    if (count > 1 && std::string(name).find(arguments[1]) == std::string::npos) continue;
    try {
      body();
      ++passed;
    } catch (const std::exception& failure) {
      std::printf("FAILED %s\n  %s\n", name, failure.what());
      ++failed;
    }
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed > 0 || passed == 0;
}
