#include "hastings/optimise/survey.hpp"

#include <random>

#include "hastings/optimise/first_guess.hpp"
#include "optimise/climb.hpp"

namespace hastings {

Survey::Survey(Setup& setup, const Block& block)
    : setup_(setup), block_(setup.space.listed(block)) {
  const bool real =
      std::ranges::none_of(block_, [&](Index i) { return setup.space.is_integer(i); });
  if (setup.costs.has_gradient && real && std::ssize(block_) > dense_limit) {
    sound();
  } else if (setup.may_move && block.empty() && real) {
    relocate(explore());
  } else {
    measure();
  }
}

Terrain Survey::section() {
  const auto embedded = [this](const Matrix& values) {
    Matrix points = setup_.starts.col(0).replicate(1, values.cols());
    points(block_, Eigen::all) = values;
    return points;
  };
  return {[=, this](const Matrix& values) { return setup_.evaluate(embedded(values)); },
          usable_bijector(setup_.space, block_, setup_.starts(block_, Eigen::all)),
          [=, this](const Matrix& values, Matrix& gradients) {
            const Vector heights = setup_.differentiate(embedded(values), gradients);
            gradients = gradients(block_, Eigen::all).eval();
            return heights;
          }};
}

// Each round shakes all coordinates at once, and rescales each by how its own slope responds.
void Survey::sound() {
  constexpr Index rounds = 10, probes = 8;
  Terrain terrain = section();
  const Matrix unconstrained = terrain.bijector.unconstrained(setup_.starts(block_, Eigen::all));
  const Vector u = unconstrained.col(0), slopes = terrain.gradients(u);
  Eigen::ArrayXd scales = (u.array() == 0).select(0.1, 0.1 * u.array().abs());
  for (Index round = 0; round < rounds; ++round) {
    const Matrix signs = Matrix::NullaryExpr(
        u.size(), probes, [&] { return setup_.random.uniform() < 0.5 ? -0.5 : 0.5; });
    const Matrix changes =
        terrain.gradients((scales.matrix().asDiagonal() * signs).colwise() + u).colwise() - slopes;
    const Eigen::ArrayXd bends = 2 * scales * changes.array().abs().rowwise().mean();
    scales *= bends.isFinite().select(bends.rsqrt().max(0.01).min(4.0), 0.3);
  }
  peaks_.push_back(
      {terrain.bijector, {unconstrained.rowwise().mean(), Shape::diagonal(scales)}, 0.0});
}

void Survey::measure() {
  const Matrix starts = setup_.starts(block_, Eigen::all);
  Terrain terrain = section();
  const Matrix unconstrained = terrain.bijector.unconstrained(starts);
  const double height = setup_.log_density[0] + terrain.bijector.log_jacobian(starts.data());
  Stencil stencil = first_stencil(terrain, unconstrained.col(0), height);
  stencil.measure(terrain, unconstrained.col(0), height);
  stencil.rescale(stencil.bends().cwiseAbs().cwiseMax(0.1 * stencil.aim()));
  peaks_.push_back({terrain.bijector, {unconstrained.rowwise().mean(), stencil.shape()}, 0.0});
}

double Survey::valley(const Vector& from, const Vector& to, bool uphill) {
  constexpr std::array places{1e-4, 0.004, 0.03, 0.15, 0.35, 0.55, 0.75, 0.93, 0.9999};
  Matrix points(from.size(), places.size());
  for (Index j = 0; j < points.cols(); ++j) points.col(j) = from + places[j] * (to - from);
  const Vector path = evaluate(points);
  double depth = 0;
  if (uphill) depth = std::max(0.0, path[0] - path[path.size() - 1] - 5);
  for (Index j = 1; j + 1 < path.size(); ++j) {
    const double rim = std::min(path.head(j).maxCoeff(), path.tail(path.size() - j - 1).maxCoeff());
    if (rim > path[j]) depth = std::max(depth, rim - path[j] - 1e-9 * std::abs(rim));
  }
  return depth;
}

std::optional<Index> Survey::peak_above(const Vector& x) {
  for (Index k = 0; k < std::ssize(peaks_); ++k) {
    if (valley(x, peaks_[k].point(), peaks_[k].summit) < 1) return k;
  }
  return std::nullopt;
}

Index Survey::record(const Peak& peak) {
  const std::optional<Index> known = peak_above(peak.point());
  if (!known) peaks_.push_back(peak);
  if (known && peak.log_mass > peaks_[*known].log_mass + 3) peaks_[*known] = peak;
  return known.value_or(std::ssize(peaks_) - 1);
}

Index Survey::climb_from(const Terrain& terrain, const Vector& start) {
  Climb climb(terrain, start);
  while (climb.advance()) {
    if (const auto known = peak_above(climb.point())) return *known;
  }
  return record(climb.peak());
}

std::vector<std::optional<Index>> Survey::explore() {
  Differentiate differentiate;
  if (setup_.costs.has_gradient && double(block_.size()) > 4 * setup_.costs.gradient + 1) {
    differentiate = [this](const Matrix& points, Matrix& gradients) {
      evaluations_ += Index(setup_.costs.gradient * double(points.cols()));
      return setup_.differentiate(points, gradients);
    };
  }
  const Terrain terrain([this](const Matrix& points) { return evaluate(points); },
                        usable_bijector(setup_.space, block_, setup_.starts), differentiate);
  std::vector<std::optional<Index>> homes;
  Index climbs = 0, cost = 0;
  for (Index chain = 0; chain < setup_.starts.cols(); ++chain) {
    auto& home = homes.emplace_back(peak_above(setup_.starts.col(chain)));
    if (!home && climbs++ < most_climbs) home = climb_from(terrain, setup_.starts.col(chain));
    if (cost == 0) cost = evaluations_;
  }
  // On rugged ground, or against a wall, the nearest peak is often not the highest.
  const Peak& first = peaks_[0];
  const Vector top = first.point(), spread = first.ellipsoid.shape.standard_deviations();
  const bool walled = std::ranges::any_of(first.bijector.bounds, [&](const Bound& edge) {
    const double wall =
        top[edge.index] - edge.low < edge.high - top[edge.index] ? edge.low : edge.high;
    return wall != 0 && spread[edge.index] > 0.5;
  });
  const bool rugged = walled || climbs > 1 || valley(setup_.starts.col(0), top) > 1;
  scout(terrain, evaluations_ + (rugged ? 2500 : 300) - cost / 2);
  return homes;
}

void Survey::scout(const Terrain& terrain, Index deadline) {
  std::normal_distribution normal;
  const Vector peak = peaks_[0].point();
  const Eigen::ArrayXd middle = setup_.starts.rowwise().mean();
  const Eigen::ArrayXd range =
      setup_.starts.rowwise().maxCoeff() - setup_.starts.rowwise().minCoeff();
  const Eigen::ArrayXd reach = (peak.array() - middle).abs() + 2 * range;
  // A coordinate that keeps clear of zero may be a scale, whose mirror image is of no interest.
  const Eigen::ArrayX<bool> signed_alike = middle * peak.array() > 0 && middle.abs() > range;
  for (Index tries = 0; tries < most_scouts && evaluations_ < deadline; ++tries) {
    Vector x = setup_.starts.col(tries % setup_.starts.cols());
    for (Index i = 0; i < x.size(); ++i) {
      const double noise =
          std::clamp(0.5 * double(1 + tries % 3) * normal(setup_.random), -2.0, 2.0);
      x[i] += signed_alike[i] ? x[i] * std::expm1(noise) : reach[i] * noise;
    }
    if (!terrain.bijector.unconstrained(x).allFinite() || !(evaluate(x)[0] > -infinity) ||
        peak_above(x))
      continue;
    const size_t known = peaks_.size();
    climb_from(terrain, x);
    if (peaks_.size() > known && !peaks_.back().summit) peaks_.pop_back();
  }
}

Vector Survey::evaluate(const Matrix& points) {
  evaluations_ += points.cols();
  return setup_.evaluate(points);
}

void Survey::relocate(const std::vector<std::optional<Index>>& homes) {
  const std::vector<Peak> found = peaks_;
  std::ranges::stable_sort(peaks_, std::greater{}, &Peak::log_mass);
  const double threshold = peaks_[0].log_mass - negligible;
  std::erase_if(peaks_, [&](const Peak& peak) { return peak.log_mass < threshold; });
  std::vector<Block> members(found.size());
  for (Index chain = 0; chain < std::ssize(homes); ++chain) {
    if (homes[chain] && !holds_its_own(chain, threshold)) members[*homes[chain]].push_back(chain);
  }
  for (size_t k = 0; k < found.size(); ++k) {
    if (!members[k].empty())
      place(members[k], found[k].log_mass < threshold ? peaks_[0] : found[k]);
  }
  Matrix centres(setup_.space.dim, peaks_.size());
  for (Index k = 0; k < centres.cols(); ++k) centres.col(k) = peaks_[k].point();
  for (Index k = 1; k < centres.cols() && peaks_[0].summit; ++k) {
    isolated_ += peaks_[k].summit && valley(centres.col(k), centres.col(0)) > impassable;
  }
  Matrix visited(centres.rows(), centres.cols() + setup_.starts.cols());
  visited << centres, setup_.starts;
  const Bijector bijector = usable_bijector(setup_.space, block_, visited);
  for (Peak& peak : peaks_) {
    peak.ellipsoid = bijector.translate(peak.ellipsoid, std::exchange(peak.bijector, bijector));
  }
}

bool Survey::holds_its_own(Index chain, double threshold) {
  const double dim = double(setup_.space.dim), height = setup_.log_density[chain];
  const double depth = peaks_[0].log_mass - peaks_[0].ellipsoid.shape.log_determinant() - height;
  // Closer than this it is in the peak's own bulk; deeper, no width could make up for it.
  if (depth < 0.5 * dim + 2 * std::sqrt(dim) || depth > negligible + 10 * dim || dim > dense_limit)
    return false;
  Terrain terrain(setup_.evaluate, {});
  const Vector x = setup_.starts.col(chain);
  Stencil stencil = first_stencil(terrain, x, height);
  stencil.measure(terrain, x, height);
  stencil.rescale(stencil.bends().cwiseAbs().cwiseMax(0.1 * stencil.aim()));
  const double log_volume = stencil.shape().log_determinant();
  const bool wider =
      log_volume > untransformed(peaks_[0]).ellipsoid.shape.log_determinant() + 0.5 * dim + 1;
  return wider && height + log_volume > threshold + negligible / 2 - dim;
}

void Survey::place(Block chains, const Peak& peak) {
  const double dim = double(setup_.space.dim);
  const double floor = setup_.evaluate(peak.point())[0] - dim - 3 * std::sqrt(dim) - 3;
  std::normal_distribution normal;
  for (double spread = 1; spread > 1e-6 && !chains.empty(); spread *= 0.7) {
    const Matrix noise = Matrix::NullaryExpr(setup_.space.dim, std::ssize(chains),
                                             [&] { return spread * normal(setup_.random); });
    const Matrix points =
        peak.bijector.constrained((peak.ellipsoid.shape * noise).colwise() + peak.ellipsoid.centre);
    const Vector log_density = setup_.evaluate(points);
    Block unplaced;
    for (Index j = 0; j < points.cols(); ++j) {
      if (log_density[j] > floor) {
        setup_.starts.col(chains[j]) = points.col(j);
        setup_.log_density[chains[j]] = log_density[j];
      } else {
        unplaced.push_back(chains[j]);
      }
    }
    chains = std::move(unplaced);
  }
}

}  // namespace hastings
