#include "hastings/run/horizon.hpp"

namespace hastings {

std::optional<Index> mass_beyond(const Draws& draws, const Space& space, const Evaluate& evaluate) {
  constexpr Index most_coordinates = 64;
  constexpr double negligible = 25, margin = 3;  // In nats.
  const Index last = draws.size() - 1;
  const auto height = [&](Index chain) { return draws.log_density(chain, last); };
  const Index best = std::ranges::max(Space{draws.chains()}.listed({}), {}, height);
  const Vector origin = Vector::Map(draws.row(best, last), space.dim);
  for (Index i = 0; i < space.dim; i += divide_up(space.dim, most_coordinates)) {
    if (space.is_integer(i)) continue;
    const Matrix values = draws.cloud(Block{i}, 4000);
    const double lowest = values.minCoeff(), highest = values.maxCoeff();
    for (const double unit : {highest - lowest, lowest - highest}) {
      for (double ranges = 1, before = 0; ranges < 1e20;) {
        Vector x = origin;
        x[i] += ranges * unit;
        // A function may well fail where a scale is negative, which no chain has asked of it.
        if (lowest * highest > 0 && x[i] * lowest <= 0) break;
        const double drop = height(best) - evaluate(x)[0];
        // Far steps are taken only over level ground, since the function may raise out there.
        const bool falling = drop > before + 3;
        if (drop == infinity || (falling && drop > negligible && ranges > 1) ||
            drop > 2 * negligible)
          break;
        if (std::log(ranges) - drop > margin && ranges > 1e3) return i;
        ranges *= falling ? 1.4 : 4;
        before = drop;
      }
    }
  }
  return std::nullopt;
}

}  // namespace hastings
