#include "hastings/fit/mixture_fit.hpp"

namespace hastings {
namespace {

using Eigen::ArrayXd, Eigen::ArrayXXd;

constexpr int weight_rounds = 8, shape_rounds = 2;
/// A weight is believed as much as this many visits, so a light one outlasts a short epoch.
constexpr double prior_visits = 3;
constexpr double least_weight = 5e-6;
/// A point whose share in a component is smaller is left out of its fit, to save time.
constexpr double least_share = 0.01;
/// Jumps are measured against the points' own spread, unless that has collapsed below this.
constexpr double least_extent = 0.3;
constexpr double points_for_a_size = 4;
/// The power of a component's weight, in deciding which to give up.
constexpr double weight_in_worth = 0.25;

ArrayXd log_terms(const Component& component, const Matrix& points) {
  const auto& [ellipsoid, weight, degrees] = component;
  const double dim = double(points.rows());
  const ArrayXd distances = ellipsoid.whiten(points).colwise().squaredNorm();
  return std::log(weight) + student_log_peak(dim, degrees) - ellipsoid.shape.log_determinant() -
         0.5 * (degrees + dim) * (1 + distances / degrees).log();
}

/// How much each component accounts for each point.
struct Assignment {
  ArrayXXd shares;  ///< A row for each point.
  ArrayXd log_density;

  Assignment(const std::vector<Component>& components, const Matrix& points)
      : shares(points.cols(), components.size()) {
    for (Index k = 0; k < shares.cols(); ++k) shares.col(k) = log_terms(components[k], points);
    const ArrayXd largest = shares.rowwise().maxCoeff();
    shares = (shares.colwise() - largest).exp();
    const ArrayXd total = shares.rowwise().sum();
    shares.colwise() /= total;
    log_density = largest + total.log();
  }
};

/// Moves a component towards the points that it has these shares of, as far as they can be trusted.
/// A point counts for as much as its chain has moved since the last, so one that is stuck or
/// creeping cannot make the component collapse onto it.
void follow(Component& component, const Matrix& points, const ArrayXd& shares) {
  const Block own = where(shares > least_share);
  if (own.empty()) return;
  const double dim = double(points.rows());
  const Matrix white = component.ellipsoid.whiten(points(Eigen::all, own));
  const ArrayXd distances = white.colwise().squaredNorm();
  ArrayXd pull = shares(own) / (component.degrees + distances);
  pull /= pull.sum();
  const Vector mean = product(white, pull.matrix());
  const Matrix scatter = gram((white.colwise() - mean) * pull.sqrt().matrix().asDiagonal());
  const double extent = scatter.trace() / dim;

  double evidence = 0;  // In independent points.
  for (Index j = 1; j < white.cols(); ++j) {
    const double jump = (white.col(j) - white.col(j - 1)).squaredNorm() /
                        (2 * dim * std::max(extent, least_extent));
    evidence += shares[own[j]] * std::min(jump, 1.0);
  }
  // Each is trusted once there are about as many points as it has unknowns.
  const auto trust = [&](double unknowns) { return evidence / (evidence + unknowns); };
  const double size = std::lerp(1.0, extent, trust(points_for_a_size)), in_centre = trust(dim);
  const double in_shape = trust(dim * (dim + 1) / 2 + dim);
  Matrix covariance = in_shape * size / extent * scatter +
                      square(1 - in_centre) * trust(points_for_a_size) * gram(mean) / dim;
  covariance.diagonal().array() += (1 - in_shape) * size;
  if (!covariance.allFinite()) return;
  component.ellipsoid =
      component.ellipsoid.colour({in_centre * mean, Shape::of_covariance(covariance)});
}

void normalise(std::vector<Component>& components) {
  double total = 0;
  for (const Component& component : components) total += component.weight;
  for (Component& component : components) component.weight /= total;
}

}  // namespace

Vector log_density_of(const std::vector<Component>& components, const Matrix& points) {
  return Assignment(components, points).log_density;
}

void MixtureFit::update(const Matrix& points, const Block& unseen) {
  normalise(components);
  if (size() > 1) reweigh(points(Eigen::all, unseen));
  for (int round = 0; round < shape_rounds && size() > 1; ++round) refit(points);
}

void MixtureFit::add(const std::vector<Component>& more) {
  while (size() + std::ssize(more) > most_components) {
    Matrix centres(components[0].ellipsoid.centre.size(), size());
    for (Index k = 0; k < size(); ++k) centres.col(k) = components[k].ellipsoid.centre;
    // What its own centre would lose counts for more than its weight, which spares the frontier.
    ArrayXd worth = Assignment(components, centres).shares.matrix().diagonal();
    for (Index k = 0; k < size(); ++k) worth[k] *= std::pow(components[k].weight, weight_in_worth);
    Index least;
    worth.tail(size() - 1).minCoeff(&least);
    components.erase(components.begin() + 1 + least);
  }
  components.insert(components.end(), more.begin(), more.end());
  normalise(components);
}

double MixtureFit::update_cost() const {
  const double dim = double(components[0].ellipsoid.centre.size());
  return double((shape_rounds + 2) * size()) * (dim * dim + 100);
}

void MixtureFit::reweigh(const Matrix& points) {
  const Matrix shares = Assignment(components, points).shares;
  if (!shares.allFinite()) return;
  ArrayXd factors = ArrayXd::Ones(size()), old(size());
  for (Index k = 0; k < size(); ++k) old[k] = components[k].weight;
  for (int round = 0; round < weight_rounds; ++round) {
    const Vector inverses = (shares * factors.matrix()).cwiseInverse() / double(points.cols());
    factors *= (shares.transpose() * inverses).array() / old;
  }
  double moves = 0;
  for (Index j = 1; j < points.cols(); ++j) moves += points.col(j) != points.col(j - 1);
  const ArrayXd expected = moves / 2 * old;
  factors = (factors * expected + prior_visits) / (expected + prior_visits);
  for (Index k = 0; k < size(); ++k) components[k].weight *= factors[k];
  components[0].weight = std::max(components[0].weight, least_weight);
  std::erase_if(components, [](const Component& c) { return !(c.weight >= least_weight); });
}

void MixtureFit::refit(const Matrix& points) {
  const ArrayXXd shares = Assignment(components, points).shares;
  for (Index k = 1; k < size(); ++k) follow(components[k], points, shares.col(k));
}

}  // namespace hastings
