#pragma once
#include "hastings/kernels/slice.hpp"
#include "hastings/optimise/first_guess.hpp"

namespace hastings {

/// A slice sampler whose width follows the distance that it moves, during warm-up.
class TunedSlice : public Slice {
 public:
  explicit TunedSlice(Index coordinate, bool integer = false)
      : Slice(coordinate, 1, integer), coordinate_(coordinate) {}

  Needs needs() const { return {.tunes = true}; }

  void start(Setup& setup) {
    const bool may_move = std::exchange(setup.may_move, false);
    width = 3 * untransformed(first_guess(setup, {coordinate_})).ellipsoid.shape.pivots()[0];
    setup.may_move = may_move;
  }

  void adapt(const Epoch& epoch) {
    Slice::adapt(epoch);
    if (!epoch.warming_up || travel.latest().count < 4) return;
    width =
        std::clamp(width * std::clamp(3.5 * travel.latest().mean(), 1e-6, 100.0), 1e-150, 1e150);
  }

 private:
  Index coordinate_;
};

}  // namespace hastings
