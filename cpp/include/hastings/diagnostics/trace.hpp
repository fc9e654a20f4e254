#pragma once

#include "hastings/base/basics.hpp"

namespace hastings {

/// The draws of one quantity, wherever they are stored.
struct Trace {
  const double* data;
  Index chains, draws;
  Index chain_stride, draw_stride;

  double operator()(Index chain, Index draw) const {
    return data[chain * chain_stride + draw * draw_stride];
  }
};

}  // namespace hastings
