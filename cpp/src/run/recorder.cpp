#include "hastings/run/recorder.hpp"

namespace hastings {
namespace {

/// Every snapshot holds a copy, and so does every result and file.
constexpr double whole_states_bytes = 4e6;

}  // namespace

Recorder::Recorder(Index chains, Index dim, Block columns, Index thin, Index steps)
    : draws(chains, std::ssize(columns)), columns_(std::move(columns)), thin_(thin), steps_(steps) {
  if (draws.width() < dim) whole_states_.emplace(chains, dim);
}

void Recorder::rearrange(Index count, Index stride, Index room) {
  draws.rearrange(count, stride, room);
  const double bytes = 8 * double(draws.chains() * (widest().width() + 1)) * double(count + room);
  if (bytes > whole_states_bytes && !insists_) whole_states_.reset();
  if (whole_states_) whole_states_->rearrange(count, stride, room);
}

void Recorder::reserve(Index count) {
  rearrange(draws.size(), 1, std::max<Index>(count - draws.size(), 0));
}

Index Recorder::prepare(Index steps, Index history, Index limit) {
  Index count = std::min(draws.size(), divide_up(history, thin_)), stride = 1;
  for (; count + steps / thin_ > limit; stride *= 2, thin_ *= 2) count = divide_up(count, 2);
  Index room = divide_up(since_ + steps, thin_);
  room += (count + room) % 2;
  rearrange(count, stride, room);
  return room * thin_ - since_;
}

void Recorder::advance(Index steps) {
  draws.extend_to(draws.size() + (since_ + steps) / thin_);
  if (whole_states_) whole_states_->extend_to(draws.size());
  since_ = (since_ + steps) % thin_;
  steps_ += steps;
  if (watch) watch->steps += steps;
}

void Recorder::take_over(const Recorder& other) {
  if (other.draws.chains() != draws.chains() || other.draws.width() != draws.width())
    throw std::invalid_argument("The saved draws are not of this kernel and target.");
  draws = other.draws;
  whole_states_.reset();
  thin_ = other.thin_;
  steps_ = other.steps_;
}

void Recorder::persist(Archive& archive) {
  Index size = draws.size(), capacity = draws.capacity();
  archive(columns_, thin_, steps_, since_, size, capacity, watch, whole_states_, insists_);
  if (!archive.reads()) return;
  if (size == 0) draws = Draws(draws.chains(), std::ssize(columns_));
  if (draws.size() < size || draws.width() != std::ssize(columns_))
    throw std::invalid_argument("The saved draws are not those of the saved state.");
  draws.extend_to(size);
  draws.rearrange(size, 1, capacity - size);
}

}  // namespace hastings
