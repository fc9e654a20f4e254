#pragma once
#include "hastings/targets/elliptical.hpp"

namespace hastings::targets {

/// A mixture of Gaussian laws, or of Student t laws. Normalised.
class Mixture {
 public:
  explicit Mixture(const std::vector<Component>& components)
      : distances_(components.size(), Real(0.0)),
        shares_(distances_),
        noise_(components.front().ellipsoid.centre.size(), Real(0.0)) {
    double total = 0;
    for (const Component& component : components) total += component.weight;
    for (const auto& [ellipsoid, weight, degrees] : components) {
      components_.emplace_back(ellipsoid, degrees);
      degrees_.emplace_back(degrees);
      weights_.emplace_back(weight / total);
      log_weights_.push_back(std::log(weight / total));
    }
  }

  Index dim() const { return std::ssize(noise_); }
  const std::vector<Elliptical>& components() const { return components_; }

  Real log_density(ConstCoordinates x) {
    Real largest(std::numeric_limits<double>::lowest());
    for (size_t k = 0; k < components_.size(); ++k) {
      distances_[k] = components_[k].distance_squared(x);
      shares_[k] = log_weights_[k] + components_[k].log_density_at(distances_[k]);
      largest = max(largest, shares_[k]);
    }
    if (components_.size() == 1) return shares_[0];
    Real total(0.0);
    for (Real& share : shares_) total += share = exp(share - largest);
    return largest + log(total);
  }

  Real log_density(ConstCoordinates x, Coordinates gradient) {
    const Real value = log_density(x);
    std::ranges::fill(gradient, Real(0.0));
    for (size_t k = 0; k < components_.size(); ++k) {
      const Real share = exp(log_weights_[k] + components_[k].log_density(x, noise_) - value);
      for (size_t i = 0; i < x.size(); ++i) gradient[i] += share * noise_[i];
    }
    return value;
  }

  double cost() const { return double(components_.size()) * (30 + components_.back().cost()); }

  void draw(Coordinates y, Random& random) {
    const Real chosen = choose(weights_, random);
    const Real spread = draw_spread(chosen, random, 0.0, 0);
    for_chosen(chosen, random, [&](Index i, Mask lanes_here, double centre, Real noise) {
      y[i] = select(lanes_here, centre + spread * noise, y[i]);
    });
  }

  /// One step from x to y of an autoregression that is reversible for this law: draw the
  /// component and its spread given x, then keep sqrt(1 - step^2) of the way from its centre.
  /// Returns the log density at x.
  Real autoregress(ConstCoordinates x, Coordinates y, Real step, Random& random) {
    const Real at_x = log_density(x);
    const Real chosen = choose(shares_, random);
    const Real spread = step * draw_spread(chosen, random, of_chosen(chosen, distances_), dim());
    const Real pull = step * step / (1.0 + sqrt(1.0 - step * step));
    for_chosen(chosen, random, [&](Index i, Mask lanes_here, double centre, Real noise) {
      y[i] = select(lanes_here, x[i] + (spread * noise - pull * (x[i] - centre)), y[i]);
    });
    return at_x;
  }

  void persist(Archive& archive) {
    archive(components_, log_weights_, weights_, degrees_, distances_, shares_, noise_);
  }

 private:
  static Real choose(ConstCoordinates weights, Random& random) {
    return weights.size() == 1 ? Real(0.0) : random.categorical(weights);
  }

  static Real of_chosen(Real chosen, ConstCoordinates values) {
    Real value = values[0];
    for (size_t k = 1; k < values.size(); ++k)
      value = select(chosen == double(k), values[k], value);
    return value;
  }

  Real draw_spread(Real chosen, Random& random, Real distance_squared, Index observed) const {
    if (components_.front().degrees() == infinity) return 1.0;
    return student_spread(of_chosen(chosen, degrees_), random, distance_squared, observed);
  }

  /// Calls `place(i, lanes, centre[i], (shape z)[i])` for each component that some lane chose.
  template <class Place>
  void for_chosen(Real chosen, Random& random, Place&& place) {
    random.fill_normal(noise_);
    for (size_t k = 0; k < components_.size(); ++k) {
      const Mask lanes_here = chosen == double(k);
      if (none(lanes_here)) continue;
      const Ellipsoid& component = components_[k].ellipsoid();
      for_each_product(component.shape, noise_, [&](Index i, Real noise) {
        place(i, lanes_here, component.centre[i], noise);
      });
    }
  }

  std::vector<Elliptical> components_;
  std::vector<double> log_weights_;
  std::vector<Real> weights_, degrees_, distances_, shares_, noise_;
};

}  // namespace hastings::targets
