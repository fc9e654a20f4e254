#include "hastings/optimise/first_guess.hpp"

#include "hastings/optimise/mode_search.hpp"

namespace hastings {

Peak first_guess(Setup& setup, const Block& block) {
  // A probe costs a whole evaluation, which for each coordinate of a huge state is too much.
  constexpr Index most_to_probe_singly = 2000;
  const bool probe = block.size() != 1 || setup.space.dim <= most_to_probe_singly;
  const Block all = setup.space.listed(block);
  Block real, places;
  for (Index k = 0; k < std::ssize(all) && probe; ++k) {
    if (!setup.space.is_integer(all[k])) real.push_back(all[k]), places.push_back(k);
  }
  if (real.size() == all.size()) return ModeSearch(setup, block).peaks()[0];

  const Matrix starts = setup.starts(all, Eigen::all);
  Vector centre = starts.rowwise().mean();
  Vector scales =
      ((starts.colwise() - centre).rowwise().norm() / std::sqrt(starts.cols())).cwiseMax(1.0);
  Bijector bijector;
  if (!real.empty()) {
    const Peak found = ModeSearch(setup, real).peaks()[0];
    centre(places) = found.ellipsoid.centre;
    scales(places) = found.ellipsoid.shape.pivots();
    bijector = found.bijector;
    for (Bound& edge : bijector.bounds) edge.index = places[edge.index];
  }
  return {bijector, {centre, Shape::diagonal(scales)}};
}

Peak untransformed(const Peak& peak) {
  return {{}, Bijector().translate(peak.ellipsoid, peak.bijector)};
}

}  // namespace hastings
