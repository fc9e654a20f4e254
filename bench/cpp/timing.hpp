// The programs here print a row for each measurement: what it is, a tab, and a number.
#pragma once
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <limits>
#include <string>

/// The least CPU time of three rounds.
double best_seconds(auto&& work) {
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 3; ++round) {
    const std::clock_t start = std::clock();
    work();
    best = std::min(best, double(std::clock() - start) / CLOCKS_PER_SEC);
  }
  return best;
}

inline void print_row(const std::string& what, double value) {
  std::printf("%s\t%g\n", what.c_str(), value);
}
