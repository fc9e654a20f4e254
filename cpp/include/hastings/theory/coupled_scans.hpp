// Coupled kernels that are made of others.
#pragma once
#include <functional>

#include "hastings/theory/lagged.hpp"

namespace hastings::theory {

template <class Target>
using AnyCoupled = std::function<void(Pairs&, Density<Target>&)>;

/// Runs any kernel on both sides with the same random numbers. That is the monotone coupling
/// wherever draws are made by inversion, and on a finite space it makes chains meet.
template <class K>
class CommonNumbers {
 public:
  explicit CommonNumbers(K kernel) : kernel_(std::move(kernel)) {}

  template <class Target>
  void operator()(Pairs& pairs, Density<Target>& density) {
    // The sides may use different amounts, so both borrow streams that are then thrown away.
    if (std::ssize(own_) != pairs.packs()) own_ = pairs.x.random;
    for (Index pack = 0; pack < pairs.packs(); ++pack) {
      if (none(pairs.x.active[pack])) continue;
      own_[pack] = pairs.y.random[pack] = Random(lane_of(pairs.random(pack).bits(), 0), 0);
    }
    std::swap(own_, pairs.x.random);
    kernel_.step(pairs.x, density);
    std::swap(own_, pairs.x.random);
    kernel_.step(pairs.y, density);
  }

 private:
  K kernel_;
  std::vector<Random> own_;
};

template <class Target>
struct InTurn {
  std::vector<AnyCoupled<Target>> parts;

  void operator()(Pairs& pairs, Density<Target>& density) {
    for (auto& part : parts) part(pairs, density);
  }
};

/// Each pair draws its own parts, and both of its chains apply them: one part, or with
/// `permute` all of them, drawn without replacement.
template <class Target>
class AtRandom {
 public:
  AtRandom(std::vector<AnyCoupled<Target>> parts, std::vector<double> weights, bool permute)
      : parts_(std::move(parts)), weights_(std::move(weights)), permute_(permute) {}

  void operator()(Pairs& pairs, Density<Target>& density) {
    const Index count = std::ssize(parts_), packs = pairs.packs();
    x_active_ = pairs.x.active;
    y_active_ = pairs.y.active;
    left_.reshape(count, packs);
    chosen_.resize(packs);
    for (Index pack = 0; pack < packs; ++pack) std::ranges::copy(weights_, left_[pack].begin());
    for (Index round = 0; round < (permute_ ? count : 1); ++round) {
      for (Index pack = 0; pack < packs; ++pack) {
        chosen_[pack] = any(x_active_[pack]) ? pairs.random(pack).categorical(left_[pack]) : -1.0;
      }
      for (Index k = 0; k < count; ++k) apply(k, pairs, density);
    }
    pairs.x.active = x_active_;
    pairs.y.active = y_active_;
  }

 private:
  void apply(Index k, Pairs& pairs, Density<Target>& density) {
    Mask anywhere(false);
    for (Index pack = 0; pack < pairs.packs(); ++pack) {
      const Mask here = chosen_[pack] == double(k);
      left_[pack][k] = only(~here, left_[pack][k]);
      pairs.x.active[pack] = x_active_[pack] & here;
      pairs.y.active[pack] = y_active_[pack] & here;
      anywhere = anywhere | pairs.x.active[pack];
    }
    if (any(anywhere)) parts_[k](pairs, density);
  }

  std::vector<AnyCoupled<Target>> parts_;
  std::vector<double> weights_;
  bool permute_;
  std::vector<Mask> x_active_, y_active_;
  Points left_;
  std::vector<Real> chosen_;
};

}  // namespace hastings::theory
