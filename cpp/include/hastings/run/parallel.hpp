#pragma once
#include <chrono>
#include <functional>

#include "hastings/basics.hpp"

namespace hastings {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Work shorter than this is over before another thread could start.
inline constexpr double worth_a_thread = 2e-4;

/// Calls `task(i)` for each i below `count`, on up to `threads` threads including this one. If
/// tasks throw, the exception of the lowest i is the one that propagates.
void parallel_for(Index count, Index threads, const std::function<void(Index)>& task);

}  // namespace hastings
