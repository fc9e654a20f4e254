#pragma once
#include <concepts>
#include <utility>

#include "hastings/base/plan.hpp"
#include "hastings/linear/matrix.hpp"
#include "hastings/random/random.hpp"
#include "hastings/simd/exponential.hpp"
#include "hastings/simd/points.hpp"

namespace hastings {

/// min(1, r), and 0 where r is undefined or too small to matter.
[[gnu::always_inline]] inline Real metropolis_rate(Real log_ratio) {
  return only(log_ratio > -708.0, exp_moderate(min(log_ratio, Real(0.0))));
}

/// The pack of chains that a proposal is asked to move.
struct Pack {
  Random& random;
  Mask active;        ///< Lanes outside it may be left with anything.
  Index first_chain;  ///< The number, within the run, of the chain in lane 0.
};

/// Draws y given x, and returns the log Hastings factor, log q(x | y) - log q(y | x).
template <class P, class State = Real>
concept Proposal = requires(P proposal, std::span<const State> x, std::span<State> y, Pack pack) {
  { proposal.propose(x, y, pack) } -> std::convertible_to<Real>;
};

/// A proposal from a function of one chain, `double move(State& y, ScalarRandom&)`. It finds the
/// current state in y, changes it, and returns the log Hastings factor: 0 for a symmetric move.
/// Vector states come as `std::span<double>`.
template <class Move>
class EachChain {
 public:
  explicit EachChain(Move move) : move_(std::move(move)) {}

  template <class State>
  Real propose(std::span<const State> x, std::span<State> y, Pack pack) {
    const Word seeds = pack.random.bits();
    Real log_factor(0.0);
    for_each_lane(pack.active, [&](Index lane) {
      ScalarRandom random(lane_of(seeds, lane));
      if constexpr (std::same_as<State, Real>) {
        point_.resize(x.size());
        read_lane(x, lane, point_.data());
        set_lane(log_factor, lane, double(move_(std::span<double>(point_), random)));
        write_lane(y, lane, point_.data());
      } else {
        set_lane(log_factor, lane, double(move_(y[lane] = x[lane], random)));
      }
    });
    return log_factor;
  }

 private:
  Move move_;
  std::vector<double> point_;
};

}  // namespace hastings
