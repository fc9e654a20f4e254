#include "hastings/fit/gap_search.hpp"

#include <random>

#include "hastings/base/knob.hpp"

namespace hastings {
namespace {

/// Gaps are closed down to this, which leaves a margin below what is tolerable.
#define closed_gap knob("closed", 1.5)
/// A component with less of the mass is not worth its cost at every step.
#define negligible_weight knob("negl", 1e-4)
/// Curvature is measured this far out, in widths of the nearest component. It is far enough to
/// smooth over kinks.
#define probe_reach knob("probe", 0.6)
/// A new component is at most this many times as wide as the nearest, in any direction.
#define widest_growth knob("growth", 2)
/// Points are drawn this many times as far out as a component would put them.
#define inflation knob("inflation", 1.3)

/// Lighter tails lose less where a component fits, and in many dimensions still reach far.
double component_degrees(Index dim) { return knob("deg0", 4) + knob("deg1", 0.5) * double(dim); }
Index draws_per_component(Index dim) { return Index(knob("m0", 16) + knob("m1", 8) * double(dim)); }
Index probes_per_component(Index dim) { return 1 + dim * (dim + 1); }

/// The log density around the centre of an ellipsoid, to second order, in whitened coordinates.
struct Expansion {
  double height;
  Vector slope;
  Matrix curvature;  ///< Minus the Hessian.

  Expansion(const Ellipsoid& frame, const Evaluate& evaluate) {
    const Index dim = frame.centre.size(), pairs = dim * (dim + 1) / 2;
    Matrix steps = Matrix::Zero(dim, 2 * pairs + 1);
    for (Index i = 0, k = 0; i < dim; ++i) {
      for (Index j = 0; j <= i; ++j, ++k) steps(i, k) = steps(j, k) = probe_reach;
    }
    steps.middleCols(pairs, pairs) = -steps.leftCols(pairs);
    const Vector values = evaluate((frame.shape * steps).colwise() + frame.centre);
    height = values[2 * pairs];
    const Vector bends = (2 * height - (values.head(pairs) + values.segment(pairs, pairs)).array()) / square(probe_reach);
    slope.resize(dim), curvature.resize(dim, dim);
    for (Index i = 0, first = 0; i < dim; first += ++i) {
      slope[i] = (values[first + i] - values[pairs + first + i]) / (2 * probe_reach);
      curvature(i, i) = bends[first + i];
      for (Index j = 0; j < i; ++j)
        curvature(i, j) = curvature(j, i) = (bends[first + j] - curvature(i, i) - curvature(j, j)) / 2;
    }
  }
};

Matrix draw_from(const Component& law, Index count, ScalarRandom& random) {
  std::normal_distribution normal;
  std::chi_squared_distribution chi_squared(law.degrees);
  Matrix noise = Matrix::NullaryExpr(law.ellipsoid.centre.size(), count, [&] { return normal(random); });
  for (auto z : noise.colwise()) z *= inflation * std::min(std::sqrt(law.degrees / chi_squared(random)), 3.0);
  return (law.ellipsoid.shape * noise).colwise() + law.ellipsoid.centre;
}

}  // namespace

GapSearch::GapSearch(std::vector<Component> mixture, const Matrix& draws, const Vector& log_density)
    : mixture_(std::move(mixture)), points_(draws.rows(), 0) {
  log_constant_ = not_a_number;
  consider(draws, log_density);
}

double GapSearch::widest_gap() const {
  return points_.cols() == 0 ? 0 : (log_density_ - log_mixture_).maxCoeff();
}

void GapSearch::consider(const Matrix& points, const Vector& log_density) {
  const Vector log_mixture = log_density_of(mixture_, points);
  const Eigen::ArrayXd ratios = log_density - log_mixture;
  if (std::isnan(log_constant_)) log_constant_ = median_of(ratios.isNaN().select(-infinity, ratios));
  for (Index j = 0; j < points.cols(); ++j) {
    const double gap = ratios[j] - log_constant_;
    if (!(gap > closed_gap && gap < infinity)) continue;
    const Index last = points_.cols();
    points_.conservativeResize(Eigen::NoChange, last + 1);
    log_density_.conservativeResize(last + 1), log_mixture_.conservativeResize(last + 1);
    points_.col(last) = points.col(j);
    log_density_[last] = log_density[j] - log_constant_, log_mixture_[last] = log_mixture[j];
  }
}

// Off the crest of a curved ridge, the size of the curvature along it tells how far it runs
// straight, whatever its sign.
Ellipsoid GapSearch::local_shape(const Ellipsoid& frame, const Evaluate& evaluate) const {
  const Expansion near(frame, evaluate);
  if (!near.curvature.allFinite()) return frame;
  const Spectrum spectrum(near.curvature);
  const Vector widths = spectrum.values.cwiseAbs().cwiseMax(1 / square(widest_growth)).cwiseSqrt().cwiseInverse();
  const Matrix axes = spectrum.vectors * widths.asDiagonal();
  // Towards the crest, but only in directions where it is near enough to be believed.
  const Vector way = (axes.transpose() * near.slope).array().max(-knob("way", 4)).min(knob("way", 4)) * (spectrum.values.array() > 1 / square(widest_growth)).cast<double>();
  return frame.colour({axes * way, Shape::triangular(triangulate(axes))});
}

std::vector<Component> GapSearch::run(const Evaluate& evaluate, Index evaluations,
                                      ScalarRandom& random) {
  const Index dim = points_.rows();
  std::vector<Component> added;
  const auto may_go_on = [&] { return evaluations > 0 && std::ssize(added) < MixtureFit::most_components / 2; };
  // Light components lie at the frontier, so each is tried alike.
  const Index each = std::min(Index(knob("probe_share", 0.2) * double(evaluations)) / std::ssize(mixture_), Index(knob("probe_most", 2) * double(draws_per_component(dim))));
  if (mixture_.size() > 2 && each > 0) {
    Matrix points(dim, each * std::ssize(mixture_));
    for (size_t k = 0; k < mixture_.size(); ++k) points.middleCols(Index(k) * each, each) = draw_from(mixture_[k], each, random);
    consider(points, evaluate(points));
    evaluations -= points.cols();
  }
  while (may_go_on() && widest_gap() > closed_gap) {
    Index widest;
    (log_density_ - log_mixture_).maxCoeff(&widest);
    Vector point = points_.col(widest);
    const double drawn_height = log_density_[widest];
    for (Index j = 0; j < points_.cols(); ++j) {
      if (points_.col(j) == point) log_mixture_[j] = infinity;
    }
    Ellipsoid last = std::ranges::max(mixture_, {}, [&](const Component& c) { return log_density_of({c}, point)[0]; }).ellipsoid;
    const Component like_it{{point, last.shape}, 1, component_degrees(dim)};
    if (drawn_height + 0.5 * double(dim) - log_density_of({like_it}, point)[0] < std::log(negligible_weight)) continue;
    for (bool first = true; may_go_on(); first = false) {
      Component component{local_shape({point, last.shape}, evaluate), 1, component_degrees(dim)};
      evaluations -= probes_per_component(dim) + 1;
      Vector& centre = component.ellipsoid.centre;
      double height = evaluate(centre)[0] - log_constant_;
      if (first && !(height >= drawn_height && height - log_density_of(mixture_, centre)[0] > knob("onward", 0.5))) centre = point, height = drawn_height;
      const double gap = height - log_density_of(mixture_, centre)[0];
      component.weight = std::min(std::exp(height - log_density_of({component}, centre)[0]), knob("heaviest", 0.3));
      if (knob("log", 0) > 1) { for (double v : centre) std::printf("%.2f ", v); std::printf("w %.4f gap %.1f first %d\n", component.weight, gap, first); }
      if (!(component.weight > negligible_weight) || !(first || gap > knob("onward", 0.5))) break;
      mixture_.push_back(added.emplace_back(component));
      log_mixture_ = log_mixture_.cwiseMax(log_density_of({component}, points_));
      const Matrix points = draw_from(component, draws_per_component(dim), random);
      if (points.cols() > 0) consider(points, evaluate(points));
      evaluations -= points.cols();
      const Vector onward = centre - last.centre;
      point = centre + onward * (knob("stride", 2.5) / component.ellipsoid.whiten(last.centre).norm());
      last = component.ellipsoid;
    }
  }
  return added;
}

}  // namespace hastings
