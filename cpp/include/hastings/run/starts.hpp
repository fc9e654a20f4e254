#pragma once

#include "hastings/kernels/stages.hpp"

namespace hastings {

/// Evaluates the starts, and refuses any where the log density is not finite.
void check_starts(Setup& setup);

/// Turns one start into `chains` distinct ones around it. The spread shrinks until the density
/// is not much lower than at the centre, so it needs no knowledge of scales.
void disperse(Setup& setup, Index chains);

}  // namespace hastings
