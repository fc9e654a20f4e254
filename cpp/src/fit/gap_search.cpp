#include "hastings/fit/gap_search.hpp"

#include <random>

namespace hastings {
namespace {

using Eigen::ArrayXd;

/// Gaps are closed down to this, which leaves a margin below what is tolerable. A tail is followed
/// while the next crest has the smaller one.
constexpr double closed_gap = 1.5, onward_gap = 0.5;
/// A lighter component is not worth its cost at every step, and a heavier one is an overestimate.
constexpr double negligible_weight = 2e-5, heaviest_weight = 0.3;

// In widths of a component.
/// Curvature is measured this far out, which smooths over kinks and feels a ridge's bend.
constexpr double probe_reach = 0.6;
/// The next component is at most this wide, and this far from where it was tried.
constexpr double widest_growth = 2, furthest_crest = 4;
/// Neighbours this far apart leave no gap between them.
constexpr double stride = 2.5;
/// Points are drawn this much further out than a component would put them, but not absurdly far.
constexpr double inflation = 1.3, longest_spread = 3;

/// Of the budget, for draws from the components that there are already.
constexpr double survey_share = 0.2;
constexpr Index most_tips = 6;

/// Lighter tails lose less where a component fits, and in many dimensions still reach far.
double component_degrees(Index dim) { return 4 + 0.5 * double(dim); }
Index draws_per_component(Index dim) { return 16 + 8 * dim; }

double log_density_at(const std::vector<Component>& components, const Vector& point) {
  return log_density_of(components, point)[0];
}

/// The log density around the centre of an ellipsoid, to second order, in whitened coordinates.
struct Expansion {
  Vector slope;
  Matrix curvature;  ///< Minus the Hessian.

  Expansion(const Ellipsoid& frame, const Evaluate& evaluate) {
    const Index dim = frame.centre.size(), pairs = dim * (dim + 1) / 2;
    Matrix steps = Matrix::Zero(dim, 2 * pairs + 1);
    for (Index i = 0, k = 0; i < dim; ++i) {
      for (Index j = 0; j <= i; ++j, ++k) steps(i, k) = steps(j, k) = probe_reach;
    }
    steps.middleCols(pairs, pairs) = -steps.leftCols(pairs);
    const ArrayXd values = evaluate((frame.shape * steps).colwise() + frame.centre);
    const ArrayXd ahead = values.head(pairs), behind = values.segment(pairs, pairs);
    const ArrayXd bends = (2 * values[2 * pairs] - ahead - behind) / square(probe_reach);
    slope.resize(dim), curvature.resize(dim, dim);
    for (Index i = 0, first = 0; i < dim; first += ++i) {
      slope[i] = (ahead[first + i] - behind[first + i]) / (2 * probe_reach);
      curvature(i, i) = bends[first + i];
      for (Index j = 0; j < i; ++j)
        curvature(i, j) = curvature(j, i) =
            (bends[first + j] - curvature(i, i) - curvature(j, j)) / 2;
    }
  }
};

/// The Gaussian that fits the target near `frame`, moved onto the crest. Beside a curved ridge, the
/// size of the curvature along it tells how far it runs straight, whatever its sign.
Ellipsoid local_shape(const Ellipsoid& frame, const Evaluate& evaluate) {
  const Expansion near(frame, evaluate);
  if (!near.curvature.allFinite()) return frame;
  const Spectrum spectrum(near.curvature);
  const ArrayXd bends = spectrum.values;
  const double flat = 1 / square(widest_growth);
  const Matrix axes = spectrum.vectors * bends.abs().max(flat).rsqrt().matrix().asDiagonal();
  const ArrayXd way =
      (axes.transpose() * near.slope).array().max(-furthest_crest).min(furthest_crest);
  return frame.colour(
      {axes * (bends > flat).select(way, 0.0).matrix(), Shape::triangular(triangulate(axes))});
}

}  // namespace

GapSearch::GapSearch(std::vector<Component> mixture, const Matrix& draws, const Vector& log_density)
    : mixture_(std::move(mixture)), dim_(draws.rows()) {
  const ArrayXd ratios = log_density - log_density_of(mixture_, draws);
  log_constant_ = median_of(ratios.isNaN().select(-infinity, ratios));
  const Block wide = where(ratios > log_constant_ + closed_gap);
  note_leads(draws(Eigen::all, wide), log_density(wide).array() - log_constant_);
}

double GapSearch::widest_gap() const {
  return leads_.empty() ? 0 : std::ranges::max_element(leads_, {}, &Lead::gap)->gap();
}

Vector GapSearch::heights(const Matrix& points) {
  evaluations_ += points.cols();
  return evaluate_(points).array() - log_constant_;
}

bool GapSearch::may_go_on() const {
  return evaluations_ < budget_ && std::ssize(added_) < MixtureFit::most_components / 2;
}

void GapSearch::note_leads(const Matrix& points, const Vector& heights) {
  if (points.cols() == 0) return;
  const Vector mixture = log_density_of(mixture_, points);
  for (Index j = 0; j < points.cols(); ++j) {
    const Lead lead{points.col(j), heights[j], mixture[j]};
    const bool repeated = j > 0 && points.col(j) == points.col(j - 1);
    if (lead.gap() > closed_gap && lead.gap() < infinity && !repeated) leads_.push_back(lead);
  }
}

void GapSearch::try_draws(std::span<const Component> laws, Index each) {
  std::normal_distribution normal;
  Matrix points(dim_, each * std::ssize(laws));
  for (Index j = 0; j < points.cols(); ++j) {
    const auto& [ellipsoid, weight, degrees] = laws[j / each];
    const double spread = std::sqrt(degrees / std::chi_squared_distribution(degrees)(*random_));
    const Vector noise = Vector::NullaryExpr(dim_, [&] { return normal(*random_); });
    points.col(j) = ellipsoid.centre +
                    ellipsoid.shape * Vector(inflation * std::min(spread, longest_spread) * noise);
  }
  if (points.cols() > 0) note_leads(points, heights(points));
}

/// Adds a component, if one is wanted. With a `lead`, it stays there unless the crest has a gap
/// too.
std::optional<Component> GapSearch::on_crest(const Ellipsoid& frame, const Lead* lead) {
  Component component{local_shape(frame, [this](const Matrix& x) { return heights(x); }), 1,
                      component_degrees(dim_)};
  Vector& centre = component.ellipsoid.centre;
  double height = heights(centre)[0];
  const bool wanted = height - log_density_at(mixture_, centre) > onward_gap;
  if (!lead && !wanted) return std::nullopt;
  if (lead && !(wanted && height >= lead->height)) centre = lead->point, height = lead->height;
  component.weight =
      std::min(std::exp(height - log_density_at({component}, centre)), heaviest_weight);
  if (!(component.weight > negligible_weight)) return std::nullopt;

  mixture_.push_back(added_.emplace_back(component));
  Matrix points(dim_, leads_.size());
  for (Index j = 0; j < points.cols(); ++j) points.col(j) = leads_[j].point;
  const Vector covered = leads_.empty() ? Vector() : log_density_of({component}, points);
  for (Index j = 0; j < points.cols(); ++j)
    leads_[j].mixture = std::max(leads_[j].mixture, covered[j]);
  std::erase_if(leads_, [](const Lead& other) { return other.gap() <= closed_gap; });
  try_draws({&component, 1}, draws_per_component(dim_));
  return component;
}

void GapSearch::stride_on(Vector behind, Ellipsoid last) {
  while (may_go_on()) {
    const Vector point =
        last.centre + (last.centre - behind) * (stride / last.whiten(behind).norm());
    const std::optional<Component> next =
        point.allFinite() ? on_crest({point, last.shape}, nullptr) : std::nullopt;
    if (!next) return;
    behind = std::exchange(last, next->ellipsoid).centre;
  }
}

void GapSearch::follow(const Lead& lead) {
  const auto nearness = [&](const Component& other) { return log_density_at({other}, lead.point); };
  const Ellipsoid nearest = std::ranges::max_element(mixture_, {}, nearness)->ellipsoid,
                  frame{lead.point, nearest.shape};
  // A typical point is half a nat below the crest for each dimension.
  const double log_weight = lead.height + 0.5 * double(dim_) -
                            log_density_at({{frame, 1, component_degrees(dim_)}}, lead.point);
  if (log_weight < std::log(negligible_weight)) return;
  if (const auto first = on_crest(frame, &lead)) stride_on(nearest.centre, first->ellipsoid);
}

// An earlier search may have stopped short of a tail's end. A component is at a tip if the mixture
// falls away on the far side of it from its nearest neighbour.
void GapSearch::follow_tips() {
  const std::vector<Component> laws = mixture_;
  Matrix centres(dim_, laws.size()), neighbours = centres, beyond = centres;
  for (Index k = 0; k < centres.cols(); ++k) centres.col(k) = laws[k].ellipsoid.centre;
  for (Index k = 0; k < centres.cols(); ++k) {
    const ArrayXd distances = laws[k].ellipsoid.whiten(centres).colwise().norm();
    Index nearest;
    const double distance = (distances < 1).select(infinity, distances).minCoeff(&nearest);
    neighbours.col(k) = centres.col(nearest);
    beyond.col(k) = centres.col(k) + (centres.col(k) - centres.col(nearest)) * (stride / distance);
  }
  const Vector falls = log_density_of(laws, centres) - log_density_of(laws, beyond);
  Block tips = where(falls.array() > onward_gap);
  std::ranges::stable_sort(tips, std::greater{}, [&](Index k) { return falls[k]; });
  tips.resize(std::min<size_t>(tips.size(), most_tips));
  for (const Index k : tips) stride_on(neighbours.col(k), laws[k].ellipsoid);
}

std::vector<Component> GapSearch::run(const Evaluate& evaluate, Index budget,
                                      ScalarRandom& random) {
  evaluate_ = evaluate, budget_ = budget, random_ = &random;
  // The single law and the defensive one are tried all the time by the chains.
  if (const Index count = std::ssize(mixture_); count > 2) {
    try_draws(mixture_, std::min(Index(survey_share * double(budget)) / count,
                                 2 * draws_per_component(dim_)));
    if (count > 2 * most_tips) follow_tips();
  }
  while (may_go_on() && !leads_.empty()) {
    const auto widest = std::ranges::max_element(leads_, {}, &Lead::gap);
    const Lead lead = *widest;
    leads_.erase(widest);
    follow(lead);
  }
  return added_;
}

}  // namespace hastings
