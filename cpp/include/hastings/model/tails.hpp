// Tail probabilities, for truncation and censoring. Each is NaN for parameters that are not valid.
#pragma once

namespace hastings::model {

/// The regularised incomplete gamma function, and its complement.
double gamma_below(double shape, double x);
double gamma_above(double shape, double x);

/// The regularised incomplete beta function.
double beta_below(double a, double b, double x);

}  // namespace hastings::model
