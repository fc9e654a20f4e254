#include "hastings/fit/neck.hpp"

#include <optional>

#include "hastings/base/space.hpp"

namespace hastings {
namespace {

using Eigen::ArrayXd;

/// Distances are in widths of the bulk.
constexpr double first_reach = 3, furthest_reach = 200, spread = 5;
constexpr double difference_step = 1e-4;
constexpr Index probes = 32, samples = 7, most_tries = 4, newton_steps = 6;
/// The term outweighs the others once the log density has fallen by this much.
constexpr double dominant_fall = 1e14;
/// A fall that grows by no more than this when the distance doubles may be a power's.
constexpr double polynomial_growth = 5;
/// Of the variances of the gradient's direction: below this share of their median, it has none.
constexpr double flat_share = 1e-3;
/// Of the cosines between a dilation's velocity and the gradients.
constexpr double largest_misfit = 1e-6;
/// In widths of the bulk for each nat, in the average direction.
constexpr double fastest_dilation = 8;

Index points_for(Index dim) { return 6 * dim + 8; }

/// The target in coordinates that whiten the bulk, as its fall from the centre.
struct Whitened {
  const Ellipsoid& bulk;
  const Evaluate& evaluate;
  const Gradients& gradients_at;
  double top = evaluate(bulk.centre)[0];

  Matrix colour(const Matrix& z) const { return (bulk.shape * z).colwise() + bulk.centre; }

  /// 0 outside the support, where there is nothing to learn.
  Vector falls(const Matrix& z) const {
    const ArrayXd all = top - evaluate(colour(z)).array();
    return all.isFinite().select(all, 0.0);
  }

  /// Of length 1, or 0 where there is none.
  Matrix downhill(const Matrix& z) const {
    Matrix gradients(z.rows(), z.cols());
    if (gradients_at) gradients = product(bulk.shape.dense().transpose(), -gradients_at(colour(z)));
    for (Index i = 0; i < z.rows() && !gradients_at; ++i) {
      const Vector step = difference_step * Vector::Unit(z.rows(), i);
      gradients.row(i) =
          evaluate(colour(z.colwise() - step)) - evaluate(colour(z.colwise() + step));
    }
    for (auto g : gradients.colwise()) g.allFinite() ? g.stableNormalize() : void(g.setZero());
    return gradients;
  }
};

Matrix in_cube(Index dim, Index count, double reach, ScalarRandom& random) {
  return Matrix::NullaryExpr(dim, count, [&] { return reach * (2 * random.uniform() - 1); });
}

/// Points around the ray along `way`, as far out as it takes for one term to dominate.
std::optional<Matrix> down_the_neck(const Whitened& target, const Vector& way,
                                    ScalarRandom& random) {
  Matrix around = in_cube(way.size(), points_for(way.size()), spread, random);
  // They keep close together along it, so that the term dominates at them all.
  around -= (1 - 1 / spread) * way * (way.transpose() * around);
  const auto fall_at = [&](double reach) {
    return median_of(target.falls(around.leftCols(samples).colwise() + reach * way));
  };
  double reach = first_reach, before = fall_at(0), fall = fall_at(reach);
  while (fall < dominant_fall) {
    // An exponential's rate foretells how far to go, but no step more than doubles the distance.
    const double rate = std::log(fall / before) / reach;
    if (!(rate * furthest_reach > std::log(dominant_fall / before))) return std::nullopt;
    const double further = std::min(2 * reach, reach + 1 + std::log(dominant_fall / fall) / rate);
    const double next = fall_at(further);
    if (!(std::log(next / fall) > 0.5 * rate * (further - reach))) return std::nullopt;
    reach = further, fall = next;
  }
  return around.colwise() + reach * way;
}

/// The velocity is z - axis (log_scale . z) + shift, within the span of the gradients.
std::optional<Neck> fit(const Ellipsoid& bulk, const Matrix& points, const Matrix& gradients) {
  const Spectrum spectrum(gram(gradients));
  const double flat =
      std::max(flat_share * median_of(spectrum.values), 1e-12 * spectrum.values.maxCoeff());
  const Index span = (spectrum.values.array() > flat).count();
  if (span < 2) return std::nullopt;
  const Matrix basis = spectrum.vectors.rightCols(span);
  const Matrix z = product(basis.transpose(), points), g = product(basis.transpose(), gradients);
  Vector axis = Vector::Unit(span, span - 1), log_scale = axis, shift = Vector::Zero(span);
  const auto velocities = [&] {
    return Matrix((z - axis * (log_scale.transpose() * z)).colwise() + shift);
  };
  for (Index step = 0; step < newton_steps; ++step) {
    Matrix slopes(3 * span, z.cols());
    slopes << -g * (z.transpose() * log_scale).asDiagonal(),
        -z * (g.transpose() * axis).asDiagonal(), g;
    Matrix moments = gram(slopes);
    moments.diagonal() *= 1 + 1e-12;
    const Vector change = solve_symmetric(
        moments, product(slopes, g.cwiseProduct(velocities()).colwise().sum().transpose()));
    axis -= change.head(span), log_scale -= change.segment(span, span), shift -= change.tail(span);
  }
  axis /= axis.dot(log_scale);
  const double misfit = g.cwiseProduct(velocities()).colwise().sum().norm() / velocities().norm();
  if (!(misfit < largest_misfit)) return std::nullopt;

  const Matrix within = Matrix::Identity(span, span) - axis * log_scale.transpose();
  const Matrix colour = bulk.shape * basis,
               whiten = product(basis.transpose(), bulk.shape.inverse().dense());
  return Neck{bulk.centre,
              product(colour, product(within, shift)),
              product(colour, axis * log_scale.dot(shift)),
              product(product(colour, within), whiten).transpose(),
              (bulk.shape * spectrum.vectors.leftCols(points.rows() - span)).transpose(),
              double(span - 1)};
}

/// Terms that are no funnel's can have a dilation too, but it carries the bulk far away.
bool passes_through_bulk(const Neck& neck, const Whitened& target, const Matrix& z) {
  const Matrix x = target.colour(z);
  const Matrix velocities =
      product(neck.projection.transpose(), x.colwise() - neck.centre).colwise() +
      (neck.offset + neck.drift);
  const Matrix white = target.bulk.shape.inverse() * velocities;
  return median_of(white.colwise().norm()) < fastest_dilation * std::sqrt(double(z.rows()));
}

}  // namespace

double cost_to_find_neck(Index dim, double gradient_cost) {
  return double(points_for(dim)) * (gradient_cost + 400 * square(double(dim)));
}

std::vector<Neck> find_necks(const Ellipsoid& bulk, const Evaluate& evaluate,
                             const Gradients& gradients_at, ScalarRandom& random) {
  const Index dim = bulk.centre.size();
  const Whitened target{bulk, evaluate, gradients_at};
  const Matrix cube = in_cube(dim, probes, spread, random);
  const Vector falls = target.falls(cube), half_way = target.falls(cube / 2);
  Block order = Space{probes}.listed({});
  std::erase_if(
      order, [&](Index j) { return !(falls[j] > polynomial_growth * std::max(half_way[j], 1.0)); });
  std::ranges::stable_sort(order, std::greater{}, [&](Index j) { return falls[j]; });
  order.resize(std::min<size_t>(order.size(), 2 * most_tries));
  std::vector<Neck> necks;
  std::vector<Vector> tried;
  for (const Index j : order) {
    Vector way = target.downhill(cube.col(j));
    if (way.isZero() ||
        std::ranges::any_of(tried, [&](const Vector& other) { return other.dot(way) > 0.7; }))
      continue;
    if (std::ssize(tried) == most_tries) break;
    tried.push_back(way);
    auto points = down_the_neck(target, way, random);
    if (points) {  // Out there, the gradients point more truly down the neck.
      way = mean_of(target.downhill(points->leftCols(samples))).normalized();
      points = down_the_neck(target, way, random);
    }
    if (!points) continue;
    const auto neck = fit(bulk, *points, target.downhill(*points));
    const auto same = [&](const Neck& known) {
      return known.projection.isApprox(neck->projection, 0.01);
    };
    if (neck && passes_through_bulk(*neck, target, cube.leftCols(samples) / spread) &&
        std::ranges::none_of(necks, same))
      necks.push_back(*neck);
  }
  return necks;
}

}  // namespace hastings
