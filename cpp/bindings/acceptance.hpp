#pragma once
#include <variant>

#include "bindings.hpp"
#include "hastings/kernels/acceptance.hpp"

namespace hastings::bindings {

/// An acceptance rule chosen at run time.
struct AnyAcceptance {
  using OfRatio = Balancing<std::function<double(double)>>;
  using OfStates =
      GeneralAcceptance<std::function<double(std::vector<double>, std::vector<double>)>>;
  std::variant<Metropolis, Barker, OfRatio, OfStates> rule;

  Real probability(ConstCoordinates x, ConstCoordinates y, Real log_ratio, Mask active) {
    if (rule.index() == 0) [[likely]]
      return Metropolis{}.probability(log_ratio, active);
    return unusual(x, y, log_ratio, active);
  }

 private:
  [[gnu::noinline]] Real unusual(ConstCoordinates x, ConstCoordinates y, Real log_ratio,
                                 Mask active) {
    return std::visit([&](auto& held) { return apply_rule(held, x, y, log_ratio, active); }, rule);
  }
};

}  // namespace hastings::bindings
