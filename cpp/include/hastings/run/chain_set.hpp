#pragma once

#include "hastings/density/evaluations.hpp"
#include "hastings/density/watchdog.hpp"
#include "hastings/diagnostics/digest.hpp"
#include "hastings/kernels/stages.hpp"
#include "hastings/run/options.hpp"
#include "hastings/run/recorder.hpp"

namespace hastings {

/// How a target is evaluated, which decides how chains are best grouped.
enum class Evaluation {
  lanes,      ///< In SIMD lanes, on any thread.
  points,     ///< One point at a time, on any thread.
  serial,     ///< One point at a time, on the calling thread.
  vectorized  ///< All points in one call, on the calling thread.
};

/// All the chains of a run, as the driver sees them: without their target, kernel or lanes.
class ChainSet {
 public:
  virtual ~ChainSet() = default;

  virtual Evaluation evaluation() const = 0;
  virtual Index default_chains(const Options& goal) const = 0;
  virtual void confine(std::shared_ptr<const Space> space) = 0;
  virtual Costs costs() const = 0;
  virtual Vector evaluate(const Matrix& points, Matrix* gradients = nullptr) = 0;

  /// Starts the kernel, and then a chain at each of the starts that it leaves.
  virtual void start(Setup& setup, std::uint64_t seed) = 0;

  /// Puts chains at these positions, with kernels that are yet to be read by `persist`.
  virtual void place(const Matrix& positions) = 0;
  virtual void persist(Archive& archive) = 0;

  /// Moves one chain, which keeps its own kernel and random stream.
  virtual void move(Index chain, const Vector& position) = 0;

  /// If the target throws, the draws that every chain had reached by then are kept.
  virtual void advance(Index steps, Recorder& recorder, Index threads, Watchdog& watchdog) = 0;
  virtual void adapt(const Epoch& epoch) = 0;

  /// Forgets the moments and the NaNs seen so far.
  virtual void begin_sampling() = 0;

  virtual Needs needs() const = 0;
  virtual void describe(Plan& plan) const = 0;
  virtual Evaluations evaluations() const = 0;
  virtual Matrix positions() const = 0;  ///< One chain in each column.

  /// Of the draws since the recorder's watch began. It is filled in place, to reuse its arrays.
  virtual void read_digest(Index coordinate, Digest& digest) const = 0;
};

}  // namespace hastings
