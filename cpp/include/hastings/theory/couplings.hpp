// Ways to draw from two laws at once, so that the draws are equal as often as possible. Each is
// given the first draw, made by whatever makes it in an ordinary run, and supplies the second.
// Equal means bit for bit, so a shared value is copied and never computed twice.
#pragma once
#include "hastings/targets/elliptical.hpp"

namespace hastings::theory {

/// By rejection (Thorisson, 2000). `first` is a draw from p. `draw(value)` draws from q, and
/// `log_ratio(value)` is log q - log p, with both normalised. `trial` is scratch space.
template <class Draw, class LogRatio>
void couple_maximally(ConstCoordinates first, Coordinates second, Coordinates trial, Mask wanted,
                      Random& random, Draw&& draw, LogRatio&& log_ratio) {
  std::ranges::copy(first, second.begin());
  Mask pending = wanted & (log_ratio(first) < -random.exponential());
  for (Index tries = 0; any(pending); ++tries) {
    // Laws that differ only by rounding might never end the loop. Sharing `first` after this many
    // tries changes the second law by under 1e-8.
    if (tries == 1 << 26) {
      for (size_t i = 0; i < second.size(); ++i) second[i] = select(pending, first[i], second[i]);
      return;
    }
    draw(trial);
    for (size_t i = 0; i < second.size(); ++i) second[i] = select(pending, trial[i], second[i]);
    pending = pending & (log_ratio(ConstCoordinates(trial)) <= random.exponential());
  }
}

/// Couples two shifts of one Gaussian or t law maximally. Draws that differ are mirror images,
/// which keeps their difference on one line (Bou-Rabee, Eberle and Zimmer, 2020).
class Reflection {
 public:
  explicit Reflection(const Shape& shape, double degrees = infinity)
      : law_({Vector::Zero(shape.dim()), shape}, degrees), difference_(shape.dim(), Real(0.0)) {}

  /// `first` was drawn around x, and `second` is to be drawn around y.
  void couple(ConstCoordinates x, ConstCoordinates y, ConstCoordinates first, Coordinates second,
              Random& random) {
    const Real from_x = distance_squared(first, x), from_y = distance_squared(first, y);
    const Mask shared =
        law_.log_density_at(from_y) - law_.log_density_at(from_x) >= -random.exponential();
    const Real across = (from_y - from_x) / distance_squared(x, y);
    for (size_t i = 0; i < x.size(); ++i) {
      second[i] = select(shared, first[i], first[i] - across * (x[i] - y[i]));
    }
  }

  Real log_density(ConstCoordinates value, ConstCoordinates centre) {
    return law_.log_density_at(distance_squared(value, centre));
  }

 private:
  Real distance_squared(ConstCoordinates a, ConstCoordinates b) {
    for (size_t i = 0; i < a.size(); ++i) difference_[i] = a[i] - b[i];
    return law_.distance_squared(difference_);
  }

  targets::Elliptical law_;
  std::vector<Real> difference_;
};

}  // namespace hastings::theory
