#include "hastings/base/parallel.hpp"

#include <atomic>
#include <exception>
#include <thread>

#ifdef __linux__
#include <sched.h>
#endif

namespace hastings {

Index usable_processors() {
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
    return CPU_COUNT(&allowed);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

void parallel_for(Index count, Index threads, const std::function<void(Index)>& task) {
  threads = std::min(threads, count);
  if (threads <= 1) {
    for (Index i = 0; i < count; ++i) task(i);
    return;
  }
  std::atomic<Index> next = 0;
  std::vector<std::exception_ptr> failures(count);
  const auto work = [&] {
    for (Index i; (i = next++) < count;) {
      try {
        task(i);
      } catch (...) {
        failures[i] = std::current_exception();
        next = count;
      }
    }
  };
  std::vector<std::jthread> helpers;
  for (Index t = 1; t < threads; ++t) helpers.emplace_back(work);
  work();
  helpers.clear();
  for (const auto& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace hastings
