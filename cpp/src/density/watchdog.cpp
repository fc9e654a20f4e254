#include "hastings/density/watchdog.hpp"

#include <utility>

namespace hastings {

void Watchdog::Leash::poll() {
  left_ = settings_;
  if (!watchdog_) return;
  const double now = watchdog_->watch_.seconds();
  left_ = settings_ =
      now - std::exchange(last_poll_, now) < 1e-3 ? std::min<Index>(2 * settings_, 256) : 1;
  if (watchdog_->stopped_) throw Abandoned();
  if (std::this_thread::get_id() != watchdog_->owner_ || now < watchdog_->next_check_) return;
  watchdog_->next_check_ = now + 0.05;
  try {
    if (watchdog_->check_) watchdog_->check_();
  } catch (...) {
    watchdog_->stopped_ = true;
    throw;
  }
}

}  // namespace hastings
