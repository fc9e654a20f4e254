#pragma once
#include <functional>

#include "hastings/base/basics.hpp"

namespace hastings {

/// Work shorter than this is over before another thread could start.
inline constexpr double worth_a_thread = 2e-4;

/// Those that this process may run on, which in a batch job are far fewer than the machine has.
Index usable_processors();

/// Calls `task(i)` for each i below `count`, on up to `threads` threads including this one. If
/// tasks throw, the exception of the lowest i is the one that propagates.
void parallel_for(Index count, Index threads, const std::function<void(Index)>& task);

}  // namespace hastings
