// The operations that draw. With them, a Gibbs update is just a program.
#pragma once
#include "hastings/graph/step.hpp"

namespace hastings::graph {

inline void normal_variates(const Step& step, const Frame& frame, Index count) {
  frame.random->fill_normal({frame.packs(step.out), size_t(count)});
}

inline void uniform_variates(const Step& step, const Frame& frame, Index count) {
  frame.random->fill_uniform({frame.packs(step.out), size_t(count)});
}

/// The logarithms of gamma variates with the shapes `in[0]`.
inline void log_gamma_variates(const Step& step, const Frame& frame, Index count) {
  Real* out = frame.packs(step.out);
  for (Index i = 0; i < count; ++i) out[i] = frame.random->log_gamma(frame.at(step.in[0], i));
}

}  // namespace hastings::graph
