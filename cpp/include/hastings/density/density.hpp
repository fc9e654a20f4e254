#pragma once
#include <memory>
#include <stdexcept>

#include "hastings/density/evaluations.hpp"
#include "hastings/density/target.hpp"
#include "hastings/density/watchdog.hpp"
#include "hastings/linear/matrix.hpp"

namespace hastings {

/// A target as kernels see it. It is never called out of bounds, its calls are counted, NaN
/// becomes -inf, and +inf is an error.
template <class Target>
class Density {
 public:
  explicit Density(Target target) : target(std::move(target)) {}

  void confine(std::shared_ptr<const Space> space) { space_ = std::move(space); }
  const Space& space() const { return *space_; }

  /// Lanes that are not `wanted` get -inf. So do points whose `proposed` block rounding has put
  /// exactly on a real bound, where many densities are infinite or undefined.
  template <class States>
  void evaluate(const States& points, std::span<const Mask> wanted, std::span<Real> out,
                const Block* proposed = nullptr) {
    if constexpr (std::same_as<States, Points>) {
      if (!space_->bounds.empty()) wanted = within_bounds(points, wanted, proposed);
    }
    hastings::evaluate(target, points, wanted, out);
    screen_all(points, wanted, out);
  }

  /// The same with gradients, which may hold anything where `out` is -inf.
  void evaluate(const Points& points, std::span<const Mask> wanted, std::span<Real> out,
                Points& gradients) {
    if (!space_->bounds.empty()) wanted = within_bounds(points, wanted, nullptr);
    gradients.reshape(points.dim(), points.packs());
    hastings::evaluate(target, points, wanted, out, gradients);
    screen_all(points, wanted, out);
  }

  Costs costs() const { return costs_of(target); }

  /// The log density at each column, and the gradients there if they are asked for.
  Vector evaluate(const Matrix& columns, Matrix* gradients = nullptr) {
    const Index most = std::clamp<Index>((1 << 16) / columns.rows(), lanes, 256);
    Vector values(columns.cols());
    Points slopes;
    if (gradients) gradients->resize(columns.rows(), columns.cols());
    for (Index first = 0; first < columns.cols(); first += most) {
      const Index count = std::min(most, columns.cols() - first), packs = packs_for(count);
      Points points(columns.rows(), packs);
      std::vector<Mask> wanted(packs, Mask(false));
      std::vector<Real> out(packs, Real(0.0));
      for (Index j = 0; j < count; ++j) {
        if (!columns.col(first + j).allFinite()) continue;
        write_lane(points[j / lanes], j % lanes, columns.col(first + j).data());
        wanted[j / lanes] =
            wanted[j / lanes] | (first_lanes(j % lanes + 1) ^ first_lanes(j % lanes));
      }
      gradients ? evaluate(points, wanted, out, slopes) : evaluate(points, wanted, out);
      for (Index j = 0; j < count; ++j) {
        values[first + j] = lane_of(out[j / lanes], j % lanes);
        if (gradients) read_lane(slopes[j / lanes], j % lanes, gradients->col(first + j).data());
      }
    }
    return values;
  }

  bool knows_changes() const { return hastings::knows_changes(target); }

  /// See `LocalTarget`. Lanes that are not `wanted` get -inf.
  Real change(ConstCoordinates x, Index i, Real value, Mask wanted) {
    if constexpr (LocalTarget<Target>) {
      const Block any_coordinate;
      if (!space_->bounds.empty())
        wanted = wanted & within(space_->bound(i), value, &any_coordinate);
      if (none(wanted)) return -infinity;
      return screen(target.change(x, i, select(wanted, value, x[i])), wanted, [&](Index lane) {
        std::vector<double> point = point_in_lane(x, lane);
        point[i] = lane_of(value, lane);
        return point;
      });
    } else {
      throw std::logic_error("This target cannot compute the change of one coordinate.");
    }
  }

  Target target;
  Evaluations evaluations;
  Watchdog::Leash leash;

 private:
  Mask within(const Bound& bound, Real x, const Block* proposed) const {
    const Mask open = (x > bound.low) & (x < bound.high),
               closed = (x >= bound.low) & (x <= bound.high);
    if (!proposed || none(open ^ closed) || space_->is_integer(bound.index)) return closed;
    return proposed->empty() || std::ranges::count(*proposed, bound.index) ? open : closed;
  }

  std::span<const Mask> within_bounds(const Points& points, std::span<const Mask> wanted,
                                      const Block* proposed) {
    inside_.assign(wanted.begin(), wanted.end());
    for (Index pack = 0; pack < points.packs(); ++pack) {
      const ConstCoordinates x = points[pack];
      for (const Bound& bound : space_->bounds) {
        inside_[pack] = inside_[pack] & within(bound, x[bound.index], proposed);
      }
    }
    return inside_;
  }

  template <class States>
  void screen_all(const States& points, std::span<const Mask> evaluated, std::span<Real> out) {
    for (Index pack = 0; pack < points.packs(); ++pack) {
      out[pack] = screen(out[pack], evaluated[pack], [&](Index lane) {
        if constexpr (std::same_as<States, Points>) {
          return point_in_lane(points[pack], lane);
        } else {
          return std::vector<double>();
        }
      });
    }
    leash.tick();
  }

  template <class PointIn>
  Real screen(Real value, Mask evaluated, const PointIn& point_in) {
    evaluations.count += count_lanes(evaluated);
    const Mask usable = evaluated & (value < infinity);
    if (any(usable ^ evaluated)) [[unlikely]] {
      for_each_lane(usable ^ evaluated, [&](Index lane) {
        evaluations.note_not_finite(lane_of(value, lane), point_in(lane));
      });
    }
    return select(usable, value, Real(-infinity));
  }

  std::shared_ptr<const Space> space_ = std::make_shared<const Space>();
  std::vector<Mask> inside_;
};

}  // namespace hastings
