// Quantiles of the standard laws that diagnostics and tuning refer to.
#pragma once
#include <cmath>

#include "hastings/base/basics.hpp"

namespace hastings::special {

/// Acklam's rational approximation; the relative error is under 1.2e-9. Eigen's is exact to
/// rounding, but would make rank-normalised diagnostics up to three times slower.
inline double normal_quantile(double p) {
  if (std::abs(p - 0.5) <= 0.47575) {
    const double q = p - 0.5, r = q * q;
    return q *
           polynomial(r, 2.506628277459239, -30.66479806614716, 138.3577518672690,
                      -275.9285104469687, 220.9460984245205, -39.69683028665376) /
           polynomial(r, 1.0, -13.28068155288572, 66.80131188771972, -155.6989798598866,
                      161.5858368580409, -54.47609879822406);
  }
  const double q = std::sqrt(-2 * std::log(p < 0.5 ? p : 1 - p));
  const double lower = polynomial(q, 2.938163982698783, 4.374664141464968, -2.549732539343734,
                                  -2.400758277161838, -0.3223964580411365, -0.007784894002430293) /
                       polynomial(q, 1.0, 3.754408661907416, 2.445134137142996, 0.3224671290700398,
                                  0.007784695709041462);
  return p < 0.5 ? lower : -lower;
}

/// About the value that chi-squared over its degrees of freedom exceeds with probability `tail`
/// (Wilson and Hilferty, 1931).
inline double reduced_chi_squared_quantile(double degrees, double tail) {
  const double variance = 2 / (9 * degrees);
  return std::pow(1 - variance - normal_quantile(tail) * std::sqrt(variance), 3);
}

}  // namespace hastings::special
