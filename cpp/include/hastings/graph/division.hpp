#pragma once

namespace hastings::graph {

/// As in Python: the remainder has the sign of the divisor, and the quotient agrees with it.
double floored_remainder(double a, double b);
double floored_quotient(double a, double b);

}  // namespace hastings::graph
