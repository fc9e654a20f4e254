#include "hastings/run/recorder.hpp"

namespace hastings {

Index Recorder::prepare(Index steps, Index history, Index limit) {
  Index count = std::min(draws.size(), divide_up(history, thin_)), stride = 1;
  for (; count + steps / thin_ > limit; stride *= 2, thin_ *= 2) count = divide_up(count, 2);
  Index room = divide_up(since_ + steps, thin_);
  room += (count + room) % 2;
  draws.rearrange(count, stride, room);
  return room * thin_ - since_;
}

void Recorder::advance(Index steps) {
  draws.extend_to(draws.size() + (since_ + steps) / thin_);
  since_ = (since_ + steps) % thin_;
}

}  // namespace hastings
