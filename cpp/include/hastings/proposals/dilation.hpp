#pragma once
#include "hastings/fit/neck.hpp"
#include "hastings/linear/column_products.hpp"
#include "hastings/proposals/proposal.hpp"

namespace hastings {

/// A step up or down a neck, which keeps x as many of its local widths from the axis. The maps
/// form a group, so the Hastings factor is their Jacobian (Liu and Sabatti, 2000). No other move
/// works in a neck, so it walks in the directions that are free there too.
class Dilation {
 public:
  Real propose(ConstCoordinates x, Coordinates y, Pack pack) {
    const Real length = longest * exp(-log_range * pack.random.uniform());
    const Real nats = with_random_sign(length, pack.random.bits()), growth = expm1(nats);
    from_.resize(x.size());
    for (size_t i = 0; i < x.size(); ++i) from_[i] = x[i] - neck->centre[i], y[i] = neck->offset[i];
    add_transposed_product(neck->projection, from_, y);
    for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] + growth * y[i] + nats * neck->drift[i];
    if (const Index free = neck->free.rows(); free > 0) {
      const Real size = 2 / std::sqrt(double(free)) * square(pack.random.uniform());
      from_.resize(free);
      for (Real& step : from_) step = size * pack.random.normal();
      add_transposed_product(neck->free, from_, y);
    }
    return neck->rank * nats;
  }

  const Neck* neck = nullptr;  ///< To be set before each step.

 private:
  /// Steps are log-uniform, from those that suit the bulk to those that cross a neck's narrows.
  static constexpr double longest = 6, log_range = 3.5;

  std::vector<Real> from_;
};

}  // namespace hastings
