// The scales of a block of reals where the chains start, without moving them.
#pragma once
#include "hastings/kernels/stages.hpp"
#include "hastings/optimise/peak.hpp"

namespace hastings {

/// From a few evaluations along each axis.
Peak scales_by_differences(Setup& setup, const Block& block);

/// From a fixed number of gradients, where one evaluation per axis would be too many.
Peak scales_by_gradients(Setup& setup, const Block& block);

}  // namespace hastings
