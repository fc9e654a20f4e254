#include "hastings/model/tails.hpp"

#include "hastings/basics.hpp"

namespace hastings::model {
namespace {

constexpr double tolerance = 1e-15, most_terms = 1e5;

/// b0 + a1 / (b1 + a2 / (b2 + ...)), where `term(n)` is (an, bn), by Lentz's method.
template <class Term>
double continued_fraction(double first, Term term) {
  const auto nonzero = [](double v) { return std::abs(v) < 1e-300 ? 1e-300 : v; };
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

/// The smaller tail is computed directly, so that it keeps its digits.
double gamma_tail(double shape, double x, bool upper) {
  if (!(shape > 0 && x >= 0)) return not_a_number;
  if (x == infinity) return !upper;
  const double front = std::exp(shape * std::log(x) - x - std::lgamma(shape));
  if (x < shape + 1) {
    double term = 1 / shape, sum = term;
    for (double n = 1; term > tolerance * sum; ++n) {
      if (n > most_terms) return not_a_number;
      sum += term *= x / (shape + n);
    }
    return upper ? 1 - front * sum : front * sum;
  }
  const double tail = front / continued_fraction(x + 1 - shape, [&](double n) {
                        return std::pair(n * (shape - n), x + 1 - shape + 2 * n);
                      });
  return upper ? tail : 1 - tail;
}

double beta_near_zero(double a, double b, double x) {
  const double front = std::exp(a * std::log(x) + b * std::log1p(-x) + std::lgamma(a + b) -
                                std::lgamma(a) - std::lgamma(b));
  return front / a / continued_fraction(1, [&](double n) {
           const double m = std::floor(n / 2);
           const double top = n == 2 * m ? m * (b - m) : -(a + m) * (a + b + m);
           return std::pair(top * x / ((a + n - 1) * (a + n)), 1.0);
         });
}

}  // namespace

double gamma_below(double shape, double x) { return gamma_tail(shape, x, false); }
double gamma_above(double shape, double x) { return gamma_tail(shape, x, true); }

double beta_below(double a, double b, double x) {
  if (!(a > 0 && b > 0 && x >= 0 && x <= 1)) return not_a_number;
  return x < (a + 1) / (a + b + 2) ? beta_near_zero(a, b, x) : 1 - beta_near_zero(b, a, 1 - x);
}

}  // namespace hastings::model
