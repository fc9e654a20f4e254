#pragma once
#include "hastings/base/archive.hpp"
#include "hastings/base/space.hpp"
#include "hastings/diagnostics/draws.hpp"
#include "hastings/run/watch.hpp"

namespace hastings {

/// Stores every `thin`-th state of each batch. To stay within a limit it doubles `thin`, and
/// drops every other draw that it holds.
///
/// If `draws` leave out some coordinates, it holds the whole states beside them for as long as
/// those take little memory. Until then, what is left out makes no difference to the run.
class Recorder {
 public:
  /// The chains have taken `steps` steps already, in `dim` coordinates.
  Recorder(Index chains, Index dim, Block columns, Index thin, Index steps);

  const Block& columns() const { return columns_; }
  Index thin() const { return thin_; }
  Index steps_covered() const { return draws.size() * thin_ + since_; }
  Index last_step() const { return steps_ - since_; }  ///< That of the newest draw.
  Index steps_to_next() const { return thin_ - since_; }

  /// The whole states if they are held, and otherwise `draws`.
  const Draws& widest() const { return whole_states_ ? *whole_states_ : draws; }
  const std::optional<Draws>& whole_states() const { return whole_states_; }

  /// For a kernel that is to learn from them, however much memory they come to take.
  void insist_on_whole_states() { insists_ = true; }

  /// Makes room for about `steps` more steps, keeping only the draws of the last `history` steps,
  /// and at most `limit` per chain in all. Returns the steps that end on an even count of draws.
  Index prepare(Index steps, Index history, Index limit);

  /// Makes room for this many draws of each chain in all.
  void reserve(Index count);

  /// Every batch has taken `steps` more steps and stored what was due.
  void advance(Index steps);

  /// Goes on from the draws of another, which must be as wide.
  void take_over(const Recorder& other);

  /// All but the draws. To be read, `draws` must begin with those that it held when written.
  void persist(Archive& archive);

  Draws draws;
  std::optional<Watch> watch;  ///< If the chains are to keep running moments of every coordinate.

 private:
  void rearrange(Index count, Index stride, Index room);

  Block columns_;
  std::optional<Draws> whole_states_;
  bool insists_ = false;
  Index thin_ = 1;
  Index steps_;
  Index since_ = 0;  ///< Steps since the last draw.
};

}  // namespace hastings
