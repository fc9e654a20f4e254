#pragma once
#include "hastings/kernels/stages.hpp"
#include "hastings/optimise/peak.hpp"

namespace hastings {

/// Where a block lies and how far it spreads, before any draws. Real coordinates are searched.
/// Integers, which cannot be probed in small steps, go by the spread of the starts.
Peak first_guess(Setup& setup, const Block& block);

/// The same peak in the user's own coordinates.
Peak untransformed(const Peak& peak);

}  // namespace hastings
