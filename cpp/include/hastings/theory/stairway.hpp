// The stairway of Latuszynski, Roberts and Rosenthal (2013): an adaptive Gibbs sampler whose
// selection probabilities converge, and which can still go to infinity.
#pragma once
#include "hastings/random/random.hpp"
#include "hastings/simd/points.hpp"

namespace hastings::theory {

/// States (i, j) with j >= 1 and i = j or j + 1, and weights 1 / j^2.
struct Stairway {
  Real log_density(ConstCoordinates x) const {
    const Mask on_stairs = (x[1] >= 1.0) & ((x[0] == x[1]) | (x[0] == x[1] + 1.0));
    return select(on_stairs, -2.0 * log(x[1]), Real(-infinity));
  }

  /// The two conditionals, by inversion.
  static Real first_given(Real j, Real u) { return j + only(u >= 0.5, 1.0); }
  static Real second_given(Real i, Real u) {
    const Real upper = i * i, lower = square(i - 1.0);
    return i - only((u * (upper + lower) < upper) & (i > 1.0), 1.0);
  }

  /// For `Gibbs`.
  struct Conditional {
    Index coordinate;

    void draw(Coordinates x, Random& random, Mask active, Index) const {
      const Real u = random.uniform();
      const Real value = coordinate == 0 ? first_given(x[1], u) : second_given(x[0], u);
      x[coordinate] = select(active, value, x[coordinate]);
    }
  };
};

/// Chains that start at (1, 1), each choosing its own coordinates.
class StairwayChains {
 public:
  StairwayChains(Index count, std::uint64_t seed) {
    for (Index first = 0; first < count; first += lanes) packs_.push_back({Random(seed, first)});
  }

  /// One step for each lean. The coordinate that can climb is chosen with probability 1/2 + lean.
  void advance(std::span<const double> leans) {
    for (State& state : packs_) {
      Random random = state.random;
      Real i = state.i, j = state.j;
      for (const double lean : leans) {
        const Mask first = random.uniform() < select(i == j, Real(0.5 + lean), Real(0.5 - lean));
        const Real u = random.uniform();
        const Real new_i = Stairway::first_given(j, u), new_j = Stairway::second_given(i, u);
        i = select(first, new_i, i);
        j = select(first, j, new_j);
      }
      state = {random, i, j};
    }
  }

  double height(Index chain) const {
    const State& state = packs_[chain / lanes];
    return lane_of(state.i + state.j - 2.0, chain % lanes);
  }

 private:
  struct State {
    Random random;
    Real i{1.0}, j{1.0};
  };
  std::vector<State> packs_;
};

/// The law of the height, by the forward recursion. From height s it rises with probability
/// (1/2 + lean) up[s] and falls with probability (1/2 - lean) down[s].
class StairwayLaw {
 public:
  /// The tables must reach two heights past the number of steps.
  StairwayLaw(std::vector<double> up, std::vector<double> down)
      : up_(std::move(up)), down_(std::move(down)) {
    for (auto* table : {&up_, &down_, &law_, &flow_}) table->resize(down_.size() + lanes + 1);
    law_[0] = 1;
  }

  void advance(std::span<const double> leans) {
    const auto at = [](const double* values) { return Real::load_unaligned(values); };
    const double *up = up_.data(), *down = down_.data();
    double *law = law_.data(), *flow = flow_.data();  // The net flow into each height from below.
    for (const double lean : leans) {
      const Index low = std::max<Index>(low_ - 1, 0) / lanes * lanes, high = high_ + 1;
      flow[low] = 0;
      for (Index s = low; s <= high; s += lanes) {
        const Real rising = at(up + s) * at(law + s), falling = at(down + s + 1) * at(law + s + 1);
        ((0.5 + lean) * rising - (0.5 - lean) * falling).store_unaligned(flow + s + 1);
      }
      for (Index s = low; s <= high; s += lanes) {
        (at(law + s) + (at(flow + s) - at(flow + s + 1))).store_unaligned(law + s);
      }
      for (low_ = low; law[low_] < negligible_below;) law[low_++] = 0;
      for (high_ = high; law[high_] < negligible_above;) law[high_--] = 0;
    }
  }

  std::span<const double> probabilities() const { return {law_.data(), size_t(high_ + 1)}; }

 private:
  // The lower tail holds the chance of a return, which is asked for however small it is.
  static constexpr double negligible_below = 1e-60, negligible_above = 1e-30;
  std::vector<double> up_, down_, law_, flow_;
  Index low_ = 0, high_ = 0;  ///< The law is zero outside these heights.
};

}  // namespace hastings::theory
