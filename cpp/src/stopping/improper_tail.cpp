#include "hastings/stopping/improper_tail.hpp"

namespace hastings {
namespace {

constexpr double negligible = 25, margin = 3;  // In nats.

/// A walk outwards along one coordinate, in units of the range of its draws.
struct Ray {
  Index coordinate;
  double unit;
  double sign;  ///< That of all the draws, or 0 if they differ.
  double ranges = 1, drop = 0;

  double reach(const Vector& origin) const { return origin[coordinate] + ranges * unit; }

  /// A function may well fail where a scale is negative, which no chain has asked of it.
  bool ended(const Vector& origin) const {
    return !(ranges < 1e20) || (sign != 0 && reach(origin) * sign <= 0);
  }

  /// Whether there is more mass here than the draws cover.
  bool arrive(double here) {
    // Far steps are taken only over level ground, since the function may raise out there.
    const bool falling = here > std::exchange(drop, here) + 3;
    const bool hopeless = (falling && drop > negligible && ranges > 1) || drop > 2 * negligible;
    if (!hopeless && std::log(ranges) - drop > margin && ranges > 1e3) return true;
    ranges *= hopeless ? infinity : falling ? 1.4 : 4;
    return false;
  }
};

}  // namespace

std::optional<Index> find_improper_tail(const Visited& visited, const Block& coordinates,
                                        const Evaluate& evaluate, Index at_once) {
  const Vector& origin = visited.origin;
  std::vector<Ray> rays;
  for (const Index i : coordinates) {
    const auto [_, lowest, highest] = visited.range_of(i);
    const double sign = (lowest > 0) - (highest < 0);
    rays.insert(rays.end(), {{i, highest - lowest, sign}, {i, lowest - highest, sign}});
  }
  // Several go side by side, which fills lanes and keeps a pool busy.
  for (;;) {
    std::erase_if(rays, [&](const Ray& ray) { return ray.ended(origin); });
    if (rays.empty()) return std::nullopt;
    Matrix points = origin.replicate(1, std::min(std::ssize(rays), at_once));
    for (Index j = 0; j < points.cols(); ++j) points(rays[j].coordinate, j) = rays[j].reach(origin);
    const Vector values = evaluate(points);
    for (Index j = 0; j < points.cols(); ++j) {
      if (rays[j].arrive(visited.height - values[j])) return rays[j].coordinate;
    }
  }
}

}  // namespace hastings
