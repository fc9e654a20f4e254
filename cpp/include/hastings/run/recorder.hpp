#pragma once
#include "hastings/archive.hpp"
#include "hastings/diagnostics/draws.hpp"
#include "hastings/targets/space.hpp"

namespace hastings {

/// Stores every `thin`-th state of each batch. To stay within a limit it doubles `thin`, and
/// drops every other draw that it holds.
class Recorder {
 public:
  /// The chains have taken `steps` steps already.
  Recorder(Index chains, Block columns, Index thin, Index steps)
      : draws(chains, std::ssize(columns)),
        columns_(std::move(columns)),
        thin_(thin),
        steps_(steps) {}

  const Block& columns() const { return columns_; }
  Index thin() const { return thin_; }
  Index steps_covered() const { return draws.size() * thin_ + since_; }
  Index last_step() const { return steps_ - since_; }  ///< That of the newest draw.
  Index steps_to_next() const { return thin_ - since_; }

  /// Makes room for about `steps` more steps, keeping only the draws of the last `history` steps,
  /// and at most `limit` per chain in all. Returns the steps that end on an even count of draws.
  Index prepare(Index steps, Index history, Index limit);

  /// Every batch has taken `steps` more steps and stored what was due.
  void advance(Index steps);

  /// Goes on from the draws of another, which must be as wide.
  void take_over(const Recorder& other);

  /// All but the draws. To be read, `draws` must begin with those that it held when written.
  void persist(Archive& archive);

  Draws draws;

 private:
  Block columns_;
  Index thin_ = 1;
  Index steps_;
  Index since_ = 0;  ///< Steps since the last draw.
};

}  // namespace hastings
