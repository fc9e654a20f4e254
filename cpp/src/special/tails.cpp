// Each function finds the tail on the far side of the mode directly, and the other from it.
// Boost's and Eigen's incomplete gamma and beta give no logarithms, so they underflow far out.
#include "hastings/special/tails.hpp"

#include <array>
#include <numbers>

#include "hastings/special/gamma.hpp"

namespace hastings::special {
namespace {

constexpr double tolerance = 2 * std::numeric_limits<double>::epsilon();

/// Series and continued fractions take about the root of the shape in terms, so past this shape
/// the density is integrated instead.
constexpr double large_shape = 200;
/// Below this shape nearly all of the mass may be on one side of a point, so that the other side
/// needs each part of the logarithm to be exact near 0.
constexpr double tiny_shape = 0.01;
constexpr double most_terms = 2000;

/// log(1 - exp x) (Maechler, 2012).
double log_complement(double x) {
  return x > -std::numbers::ln2 ? std::log(-std::expm1(x)) : std::log1p(-std::exp(x));
}

/// log(1 + x) - x, for any x.
double remainder(double x) { return poisson_shortfall(1, x, std::log1p(x)); }

/// b0 + a1 / (b1 + a2 / (b2 + ...)), where `term(n)` is (an, bn), by Lentz's method.
template <class Term>
double continued_fraction(double first, Term term) {
  constexpr double instead_of_zero = 1e-150;
  const auto nonzero = [](double v) { return v == 0 ? instead_of_zero : v; };
  double value = nonzero(first), above = value, below = 0;
  for (double n = 1; n < most_terms; ++n) {
    const auto [a, b] = term(n);
    below = 1 / nonzero(b + a * below);
    above = nonzero(b + a / above);
    value *= above * below;
    if (!(std::abs(above * below - 1) > tolerance)) return value;
  }
  return not_a_number;
}

/// The sum over n >= 1 of c(n) / (shape + n), where c(n) = c(n - 1) ratio(n) and c(0) = 1.
template <class Ratio>
double integrated_series(double shape, Ratio ratio) {
  double sum = 0, coefficient = 1;
  for (double n = 1; n < most_terms; ++n) {
    coefficient *= ratio(n);
    sum += coefficient / (shape + n);
    if (!(std::abs(coefficient) > tolerance * std::abs(sum))) break;
  }
  return sum;
}

/// Points and weights on [0, 1].
const auto& gauss_legendre() {
  static const auto rule = [] {
    constexpr int order = 28, newton_steps = 6;
    std::array<std::pair<double, double>, order> found;
    for (int i = 0; i < order; ++i) {
      double x = std::cos(std::numbers::pi * (i + 0.75) / (order + 0.5)), slope = 0;
      for (int step = 0; step < newton_steps; ++step) {
        double value = 1, before = 0;
        for (int n = 1; n <= order; ++n)
          value = ((2 * n - 1) * x * value - (n - 1) * std::exchange(before, value)) / n;
        slope = order * (x * value - before) / (x * x - 1);
        x -= value / slope;
      }
      found[i] = {(1 + x) / 2, 1 / ((1 - x * x) * slope * slope)};
    }
    return found;
  }();
  return rule;
}

/// The logarithm of the integral of exp(slope t + bend(t)) from 0, in the direction in which it
/// falls. `bend(t)` is near -curvature t^2 / 2 as far as matters.
template <class Bend>
double log_integral_downhill(double slope, double curvature, Bend bend) {
  constexpr double drop = 50;  // Of the exponent, past which the rest is below rounding.
  const double half = std::abs(slope) / 2;
  const double width = drop / (half + std::hypot(half, std::sqrt(curvature) * std::sqrt(drop / 2)));
  double sum = 0;
  for (const auto& [point, weight] : gauss_legendre()) {
    const double t = (slope > 0 ? -width : width) * point;
    sum += weight * std::exp(slope * t + bend(t));
  }
  return std::log(width) + std::log(sum);
}

double log_gamma_tail(double a, double x, double log_x, bool upper) {
  if (!(a > 0 && a < infinity && x >= 0)) return not_a_number;
  if (x == infinity || log_x == -infinity) return (x == 0) == upper ? 0 : -infinity;
  if (a == 1 && x > tolerance) return upper ? -x : log_complement(-x);  // As in zero truncation.
  const bool below = x < (a > large_shape ? a : a + 1);
  // x^a exp(-x) / Gamma(a), the density of log x.
  const double front = std::log(a) + log_poisson_peak(a) + poisson_shortfall(a, x - a, log_x);
  double tail = 0;
  if (a > large_shape) {
    const auto bend = [&](double t) { return x * remainder(std::expm1(t)); };
    tail = front + log_integral_downhill(a - x, x, bend);
  } else if (!below) {
    tail = front - std::log(continued_fraction(x + 1 - a, [&](double n) {
             return std::pair(n * (a - n), x + 1 - a + 2 * n);
           }));
  } else if (a < tiny_shape) {
    const double rest = integrated_series(a, [&](double n) { return -x / n; });
    tail = a * log_x - log_rising(1, a) + std::log1p(a * rest);
  } else {
    double term = 1, sum = 1;
    for (double n = 1; term > tolerance * sum; ++n) sum += term *= x / (a + n);
    tail = front + std::log(sum / a);
  }
  return below == upper ? log_complement(tail) : tail;
}

/// A point x of the unit interval, with y = 1 - x.
struct Proportion {
  double log_x, log_y, x, y;

  static Proportion at(double logit) {
    const double odds = std::exp(-std::abs(logit)), larger = 1 / (1 + odds);
    const double log_larger = -std::log1p(odds);
    const Proportion above{log_larger, log_larger - std::abs(logit), larger, odds * larger};
    return logit > 0 ? above : above.opposite();
  }

  Proportion opposite() const { return {log_y, log_x, y, x}; }
};

/// The logarithm of x^a y^b / B(a, b), the density of the logit.
double log_beta_front(double a, double b, const Proportion& p) {
  if (a + b < large_shape)
    return a * p.log_x + b * p.log_y + log_gamma(a + b) - log_gamma(a) - log_gamma(b);
  const double excess = b * p.x - a * p.y, log_total = std::log(a + b);
  return std::log(a) + std::log(b) - log_total + log_poisson_peak(a) + log_poisson_peak(b) -
         log_poisson_peak(a + b) + poisson_shortfall(a, excess, log_total + p.log_x) +
         poisson_shortfall(b, -excess, log_total + p.log_y);
}

/// The lower tail, at a point that is not above the mode.
double log_beta_near_zero(double a, double b, const Proportion& p) {
  const double x = p.x, y = p.y, slope = a * y - b * x;
  if (std::min(a, b) > large_shape) {
    const double least = std::min(x, y), sign = x < y ? 1 : -1;
    const auto bend = [&](double t) {
      const double growth = std::expm1(sign * t);
      return (a + b) * (least * remainder(growth) - remainder(least * growth));
    };
    // Rounding may have put a point at the mode on its other side.
    const double rising = std::max(slope, std::numeric_limits<double>::min());
    return log_beta_front(a, b, p) + log_integral_downhill(rising, (a + b) * x * y, bend);
  }
  if (a < tiny_shape) {
    const double rest = integrated_series(a, [&](double n) { return (n - b) * x / n; });
    return a * p.log_x + log_rising(b, a) - log_rising(1, a) + std::log1p(a * rest);
  }
  // Didonato and Morris (1992), whose terms do not cancel when one shape is huge.
  return log_beta_front(a, b, p) -
         std::log(continued_fraction(a / (a + 1) * (slope + 1), [&](double n) {
           const double width = a + 2 * n - 1, common = (b - n) * x / width * n;
           return std::pair(common * ((a + n - 1) / width) * ((a + b + n - 1) * x),
                            n + common + (a + n) / (width + 2) * (slope + 1 + n * (1 + y)));
         }));
}

}  // namespace

double log_ndtr(double x) {
  constexpr double before_underflow = -35;
  const double z = x / std::numbers::sqrt2;
  if (x > 0) return std::log1p(-0.5 * std::erfc(z));
  if (x > before_underflow) return std::log(0.5 * std::erfc(-z));
  // The asymptotic series of Mills' ratio.
  return -z * z - std::log(-x) - log_root_two_pi +
         std::log(polynomial(1 / (x * x), 1, -1, 3, -15, 105, -945));
}

double log_normal_mass(double low, double high) {
  constexpr double narrow = 1e-6;  // Below this width the midpoint's density beats a difference.
  if (high > -low) return log_normal_mass(-high, -low);
  if (high - low < narrow) return std::log(high - low) - square(low + high) / 8 - log_root_two_pi;
  const double below_high = log_ndtr(high);
  return below_high + log_complement(log_ndtr(low) - below_high);
}

double log_gamma_below(double shape, double x, double log_x) {
  return log_gamma_tail(shape, x, log_x, false);
}

double log_gamma_above(double shape, double x, double log_x) {
  return log_gamma_tail(shape, x, log_x, true);
}

double log_beta_below(double a, double b, double logit) {
  if (!(a > 0 && b > 0 && a + b < infinity) || std::isnan(logit)) return not_a_number;
  if (std::isinf(logit)) return std::min(logit, 0.0);
  const double offset = std::min(a, b) > large_shape ? 0 : 1;
  const Proportion p = Proportion::at(logit);
  if (b == 1) return a * p.log_x;  // These two serve zero truncation.
  if (a == 1 && b * p.x > tolerance) return log_complement(b * p.log_y);
  if ((b + offset) * p.x < (a + offset) * p.y) return log_beta_near_zero(a, b, p);
  return log_complement(log_beta_near_zero(b, a, p.opposite()));
}

}  // namespace hastings::special
