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
  steps_ += steps;
}

void Recorder::take_over(const Recorder& other) {
  if (other.draws.chains() != draws.chains() || other.draws.width() != draws.width())
    throw std::invalid_argument("The saved draws are not of this kernel and target.");
  draws = other.draws;
  thin_ = other.thin_;
  steps_ = other.steps_;
}

void Recorder::persist(Archive& archive) {
  Index size = draws.size(), capacity = draws.capacity();
  archive(columns_, thin_, steps_, since_, size, capacity);
  if (!archive.reads()) return;
  if (size == 0) draws = Draws(draws.chains(), std::ssize(columns_));
  if (draws.size() < size || draws.width() != std::ssize(columns_))
    throw std::invalid_argument("The saved draws are not those of the saved state.");
  draws.extend_to(size);
  draws.rearrange(size, 1, capacity - size);
}

}  // namespace hastings
