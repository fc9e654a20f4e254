#pragma once

namespace hastings::theory {

/// log P(low < Z < high) for a standard normal Z, however far out the interval is.
double log_normal_mass(double low, double high);

}  // namespace hastings::theory
