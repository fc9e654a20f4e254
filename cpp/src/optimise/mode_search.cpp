#include "hastings/optimise/mode_search.hpp"

#include <random>

#include "hastings/optimise/first_guess.hpp"
#include "optimise/climb.hpp"
#include "optimise/scales.hpp"

namespace hastings {
namespace {

/// However many chains there are. The others stay at their starts, unless a known peak is above.
constexpr Index most_climbs = 24;
/// A larger block is dear to climb once for each chain, and is often a hierarchy whose top is in
/// its neck. In a larger state, climbs for single coordinates would cost more than their warm-up.
constexpr Index most_in_a_block = 32;
/// A Hessian from gradients takes this many for each coordinate, in place of a value for each pair.
constexpr double gradients_per_axis = 4;

// Valleys, in nats.
/// A dip of under the first parts no peaks, and no local move would cross one of over the second.
constexpr double shallow = 1, impassable = 40;
/// A point that is this far above a summit does not lead to it.
constexpr double clearly_higher = 5;
/// A second climb to a known peak replaces it, if it found this much more mass there.
constexpr double clearly_heavier = 3;
/// A mode with this much less log mass is proposed, but is no sign of others that matter. Vague
/// priors give many, such as those in which a mixture has an empty component.
constexpr double slight = 12;
/// A way along a ridge may bend this often, each time at the cost of a climb.
constexpr Index most_bends = 24;
/// A dip of this share of the height is rounding error.
constexpr double rounding = 1e-9;
/// Shares of the way at which a valley is sampled. They crowd towards both ends, so that a narrow
/// peak at either is not missed.
constexpr std::array way_points{1e-4, 0.004, 0.03, 0.15, 0.35, 0.55, 0.75, 0.93, 0.9999};

// Further starts, beyond those of the chains.
/// The evaluations for them, where all went straight uphill and where not. Blocks share these.
constexpr double smooth_budget = 300, rugged_budget = 2500;
/// Points outside the support may cost nothing, so they are counted too.
constexpr Index most_further_starts = 200;
/// They take turns at these spreads, in units of the way that the chains came, up to the limit.
constexpr std::array further_spreads{0.5, 1.0, 1.5};
constexpr double furthest_start = 2;
/// A peak with this spread in the logarithm of its distance from a wall is pressed against it.
constexpr double pressed_spread = 0.5;

// Placing chains.
/// Each try draws closer to the peak by this factor, down to this share of its spread.
constexpr double closer = 0.7, closest = 1e-6;
/// The most that a region's width could make up for in each coordinate: a factor of 20,000.
constexpr double most_nats_per_axis = 10;

/// The climbs over one block of reals. Its peaks are those with the highest chain's rest.
class Climbs {
 public:
  Climbs(Setup& setup, const Block& block)
      : setup_(setup), block_(block), starts_(setup.starts(block, Eigen::all)) {
    if (!whole()) climb_separately();
    Index highest;
    setup.log_density.maxCoeff(&highest);
    held_ = setup.starts.col(highest);
    const std::vector<std::optional<Index>> homes = explore();
    const std::vector<Peak> found = peaks_;
    std::ranges::stable_sort(peaks_, std::greater{}, &Peak::log_mass);
    const double threshold = peaks_[0].log_mass - negligible_nats;
    std::erase_if(peaks_, [&](const Peak& peak) { return peak.log_mass < threshold; });
    if (whole()) relocate(homes, found, threshold);
    share_one_bijector();
  }

  const std::vector<Peak>& peaks() const { return peaks_; }

  Index isolated() {
    if (!whole() || !peaks_[0].summit) return 0;
    return std::count_if(peaks_.begin() + 1, peaks_.end(), [&](const Peak& peak) {
      if (!peak.summit || peak.log_mass < peaks_[0].log_mass - slight) return false;
      const Vector from = peak.point(), to = peaks_[0].point();
      const double floor = std::min(evaluate(from)[0], evaluate(to)[0]) - impassable;
      Index bends_left = most_bends;
      return !joined_above(floor, from, to, bends_left);
    });
  }

 private:
  bool whole() const { return std::ssize(block_) == setup_.space.dim; }
  double dim() const { return double(block_.size()); }

  Vector evaluate(const Matrix& points) {
    evaluations_ += double(points.cols());
    return whole() ? setup_.evaluate(points) : setup_.evaluate(embedded(points, held_, block_));
  }

  /// The log density along the straight way between two points.
  Vector profile(const Vector& from, const Vector& to) {
    Matrix points(from.size(), way_points.size());
    for (Index j = 0; j < points.cols(); ++j) points.col(j) = from + way_points[j] * (to - from);
    return evaluate(points);
  }

  /// Whether a way is found that stays above `floor`. To follow a curved ridge, its midpoint climbs
  /// with one coordinate held, the one that has furthest to go, and each half is treated alike.
  bool joined_above(double floor, const Vector& from, const Vector& to, Index& bends_left) {
    if (profile(from, to).minCoeff() > floor) return true;
    if (from.size() == 1 || bends_left-- <= 0) return false;
    const Vector scales = untransformed(peaks_[0]).ellipsoid.shape.standard_deviations();
    Index held;
    (to - from).cwiseQuotient(scales).cwiseAbs().maxCoeff(&held);
    Block others = block_;
    others.erase(others.begin() + held);
    Vector middle = (from + to) / 2;
    Climb climb({with_rest_held(setup_.evaluate, middle, others),
                 usable_bijector(setup_.space, others, middle(others))},
                middle(others));
    while (climb.advance()) {
    }
    middle(others) = climb.point();
    return evaluate(middle)[0] > floor && joined_above(floor, from, middle, bends_left) &&
           joined_above(floor, middle, to, bends_left);
  }

  /// How far the log density dips on the straight way. If that should be `uphill`, a clear descent
  /// counts too.
  double valley(const Vector& from, const Vector& to, bool uphill = false) {
    const Vector path = profile(from, to);
    double depth = uphill ? std::max(0.0, path[0] - path[path.size() - 1] - clearly_higher) : 0;
    for (Index j = 1; j + 1 < path.size(); ++j) {
      const double rim =
          std::min(path.head(j).maxCoeff(), path.tail(path.size() - j - 1).maxCoeff());
      if (rim > path[j]) depth = std::max(depth, rim - path[j] - rounding * std::abs(rim));
    }
    return depth;
  }

  std::optional<Index> peak_above(const Vector& x) {
    for (Index k = 0; k < std::ssize(peaks_); ++k) {
      if (valley(x, peaks_[k].point(), peaks_[k].summit) < shallow) return k;
    }
    return std::nullopt;
  }

  /// The number of the peak that a point leads to, which is added unless it is known.
  Index climb_from(const Objective& objective, const Vector& start) {
    Climb climb(objective, start);
    while (climb.advance()) {
      if (const auto known = peak_above(climb.point())) return *known;
    }
    const Peak& peak = climb.peak();
    const std::optional<Index> known = peak_above(peak.point());
    if (!known) peaks_.push_back(peak);
    if (known && peak.log_mass > peaks_[*known].log_mass + clearly_heavier) peaks_[*known] = peak;
    return known.value_or(std::ssize(peaks_) - 1);
  }

  Objective counted_objective() {
    Differentiate differentiate;
    if (setup_.costs.has_gradient && dim() > gradients_per_axis * setup_.costs.gradient + 1) {
      differentiate = [this, own = with_rest_held(setup_.differentiate, held_, block_)](
                          const Matrix& points, Matrix& gradients) {
        evaluations_ += setup_.costs.gradient * double(points.cols());
        return own(points, gradients);
      };
    }
    return {[this](const Matrix& points) { return evaluate(points); },
            usable_bijector(setup_.space, block_, starts_), differentiate};
  }

  /// Each chain climbs its own conditional. To share one would herd them all towards one chain's
  /// values of the rest, and their agreement would then show nothing.
  void climb_separately() {
    for (Index chain = 0; chain < std::min(starts_.cols(), most_climbs); ++chain) {
      held_ = setup_.starts.col(chain);
      Climb climb(counted_objective(), starts_.col(chain));
      while (climb.advance()) {
      }
      const double floor = floor_of(climb.peak());
      if (setup_.log_density[chain] < floor) place({chain}, climb.peak(), floor);
    }
    evaluations_ = 0;
  }

  /// The peak of each chain, if it has one.
  std::vector<std::optional<Index>> explore() {
    const Objective objective = counted_objective();
    std::vector<std::optional<Index>> homes;
    Index climbs = 0;
    double first_cost = 0;
    for (const Vector start : starts_.colwise()) {
      auto& home = homes.emplace_back();
      if (!whole() && !(evaluate(start)[0] > -infinity)) continue;  // With another chain's rest.
      home = peak_above(start);
      if (!home && climbs++ < most_climbs) home = climb_from(objective, start);
      if (first_cost == 0) first_cost = evaluations_;
    }
    if (peaks_.empty())
      climb_from(objective, held_(block_));  // A noisy density may be 0 by chance.
    // On rugged ground, or against a wall, the nearest peak is often not the highest.
    const bool rugged = against_a_wall(peaks_[0]) || climbs > 1 ||
                        valley(starts_.col(0), peaks_[0].point()) > shallow;
    const double budget = (rugged ? rugged_budget : smooth_budget) * dim() / double(held_.size());
    // The last climb overruns the deadline, by half its cost on average.
    climb_from_further_out(objective, evaluations_ + budget - first_cost / 2);
    return homes;
  }

  /// A wall at zero does not count, since it is the natural end of a scale.
  static bool against_a_wall(const Peak& peak) {
    const Vector top = peak.point(), spread = peak.ellipsoid.shape.standard_deviations();
    return std::ranges::any_of(peak.bijector.bounds, [&](const Bound& edge) {
      const auto [i, low, high] = edge;
      return (top[i] - low < high - top[i] ? low : high) != 0 && spread[i] > pressed_spread;
    });
  }

  /// Climbs from a few points that are further out than the starts, until `deadline` evaluations.
  void climb_from_further_out(const Objective& objective, double deadline) {
    std::normal_distribution normal;
    const Eigen::ArrayXd peak = peaks_[0].point(), middle = starts_.rowwise().mean();
    const Eigen::ArrayXd range = starts_.rowwise().maxCoeff() - starts_.rowwise().minCoeff();
    const Eigen::ArrayXd reach = (peak - middle).abs() + 2 * range;
    // A coordinate that keeps clear of zero may be a scale, whose mirror image is of no interest.
    const Eigen::ArrayX<bool> signed_alike = middle * peak > 0 && middle.abs() > range;
    for (Index tries = 0; tries < most_further_starts && evaluations_ < deadline; ++tries) {
      Vector x = starts_.col(tries % starts_.cols());
      const double spread = further_spreads[tries % further_spreads.size()];
      for (Index i = 0; i < x.size(); ++i) {
        const double noise =
            std::clamp(spread * normal(setup_.random), -furthest_start, furthest_start);
        x[i] += signed_alike[i] ? x[i] * std::expm1(noise) : reach[i] * noise;
      }
      if (!objective.bijector.unconstrained(x).allFinite() || !(evaluate(x)[0] > -infinity) ||
          peak_above(x))
        continue;
      const size_t known = peaks_.size();
      climb_from(objective, x);
      if (peaks_.size() > known && !peaks_.back().summit) peaks_.pop_back();
    }
  }

  /// Moves each chain to its own peak among those `found`, unless that is below the `threshold`.
  void relocate(const std::vector<std::optional<Index>>& homes, const std::vector<Peak>& found,
                double threshold) {
    std::vector<Block> members(found.size());
    for (Index chain = 0; chain < std::ssize(homes); ++chain) {
      if (homes[chain] && !holds_its_own(chain)) members[*homes[chain]].push_back(chain);
    }
    for (size_t k = 0; k < found.size(); ++k) {
      const Peak& peak = found[k].log_mass < threshold ? peaks_[0] : found[k];
      if (!members[k].empty()) place(members[k], peak, floor_of(peak));
    }
  }

  /// Whether a start is in a wide, low region of real mass, which no valley need part from a peak.
  bool holds_its_own(Index chain) {
    const Peak& top = peaks_[0];
    const double height = setup_.log_density[chain];
    const double depth = top.log_mass - top.ellipsoid.shape.log_determinant() - height;
    const double in_the_bulk = dim() / 2 + 2 * std::sqrt(dim());  // About 3 sd of a draw's depth.
    if (depth < in_the_bulk || depth > negligible_nats + most_nats_per_axis * dim() ||
        dim() > dense_limit)
      return false;
    Objective objective(setup_.evaluate, {});
    const Vector x = starts_.col(chain);
    const double log_volume =
        first_stencil(objective, x, height).widths(objective, x, height).log_determinant();
    // Widths are good to about half a nat each, and a start may be a nat down in each coordinate.
    const bool wider =
        log_volume > untransformed(top).ellipsoid.shape.log_determinant() + dim() / 2 + 1;
    return wider && height + log_volume + dim() > top.log_mass - negligible_nats / 2;
  }

  /// Nearly every draw of a Gaussian peak is above this.
  double floor_of(const Peak& peak) {
    return evaluate(peak.point())[0] - dim() - 3 * std::sqrt(dim()) - 3;
  }

  /// Starts chains from the peak's Gaussian, drawn in closer wherever that falls below the `floor`.
  void place(Block chains, const Peak& peak, double floor) {
    std::normal_distribution normal;
    for (double spread = 1; spread > closest && !chains.empty(); spread *= closer) {
      const Matrix noise = Matrix::NullaryExpr(starts_.rows(), std::ssize(chains),
                                               [&] { return spread * normal(setup_.random); });
      Matrix points = setup_.starts(Eigen::all, chains);
      points(block_, Eigen::all) = peak.bijector.constrained(
          (peak.ellipsoid.shape * noise).colwise() + peak.ellipsoid.centre);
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

  void share_one_bijector() {
    Matrix visited(starts_.rows(), std::ssize(peaks_) + starts_.cols());
    for (Index k = 0; k < std::ssize(peaks_); ++k) visited.col(k) = peaks_[k].point();
    visited.rightCols(starts_.cols()) = setup_.starts(block_, Eigen::all);
    const Bijector bijector = usable_bijector(setup_.space, block_, visited);
    for (Peak& peak : peaks_) {
      peak.ellipsoid = bijector.translate(peak.ellipsoid, std::exchange(peak.bijector, bijector));
      peak.summit &= whole();  // A conditional's will shift once the rest moves.
    }
  }

  Setup& setup_;
  Block block_;
  Matrix starts_;  ///< Of the block, before any chain was moved.
  Vector held_;
  std::vector<Peak> peaks_;
  double evaluations_ = 0;
};

}  // namespace

ModeSearch::ModeSearch(Setup& setup, const Block& block) {
  const Block all = setup.space.listed(block);
  const bool real = std::ranges::none_of(all, [&](Index i) { return setup.space.is_integer(i); });
  const bool worth_climbing =
      std::ssize(all) == setup.space.dim ||
      (all.size() > 1 ? std::ssize(all) : setup.space.dim) <= most_in_a_block;
  if (setup.costs.has_gradient && real && std::ssize(all) > dense_limit) {
    peaks_ = {scales_by_gradients(setup, all)};
  } else if (setup.may_move && real && worth_climbing) {
    Climbs climbs(setup, all);
    peaks_ = climbs.peaks();
    isolated_ = climbs.isolated();
  } else {
    peaks_ = {scales_by_differences(setup, all)};
  }
}

}  // namespace hastings
