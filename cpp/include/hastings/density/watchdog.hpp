#pragma once
#include <atomic>
#include <functional>
#include <thread>

#include "hastings/base/basics.hpp"

namespace hastings {

/// Lets a run be interrupted inside a step, which may be thousands of slow evaluations.
class Watchdog {
 public:
  /// Thrown on the other threads once `check` has thrown.
  struct Abandoned {};

  /// Calls `check` on this thread, now and then, once the work has gone on for half a second.
  explicit Watchdog(const std::function<void()>& check) : check_(check) {}

  /// One thread's line to a watchdog. It looks at the clock less often the faster its ticks come.
  class Leash {
   public:
    void attach(Watchdog* watchdog) { watchdog_ = watchdog; }
    void tick() {
      if (--left_ == 0) [[unlikely]]
        poll();
    }

   private:
    void poll();

    Watchdog* watchdog_ = nullptr;
    Index left_ = 1, settings_ = 1;
    double last_poll_ = 0;
  };

 private:
  const std::function<void()>& check_;
  const std::thread::id owner_ = std::this_thread::get_id();
  const Stopwatch watch_;
  double next_check_ = 0.5;
  std::atomic<bool> stopped_ = false;
};

}  // namespace hastings
