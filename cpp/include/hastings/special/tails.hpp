// The logarithms of tail probabilities. They keep their relative accuracy however far out the point
// is and however large or small the shapes are, and are NaN for shapes that are not valid.
#pragma once

namespace hastings::special {

/// Of the standard normal distribution function.
double log_ndtr(double x);

/// Of P(low < Z < high), for a standard normal Z.
double log_normal_mass(double low, double high);

/// Of the regularised incomplete gamma function, and of its complement. `log_x` serves where x has
/// underflowed.
double log_gamma_below(double shape, double x, double log_x);
double log_gamma_above(double shape, double x, double log_x);

/// Of the regularised incomplete beta function at the point with this logit, which tells both x and
/// 1 - x exactly. The upper tail is `log_beta_below(b, a, -logit)`.
double log_beta_below(double a, double b, double logit);

}  // namespace hastings::special
