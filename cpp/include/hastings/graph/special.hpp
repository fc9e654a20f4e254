// Special functions of one number that the standard library lacks.
#pragma once

namespace hastings::graph {

double digamma(double x);

/// The logarithm of the standard normal distribution function.
double log_ndtr(double x);

/// As in Python: the remainder has the sign of the divisor, and the quotient agrees with it.
double floored_remainder(double a, double b);
double floored_quotient(double a, double b);

}  // namespace hastings::graph
