#include "hastings/adaptation/surrogate.hpp"

#include "adaptation/mixture_fit.hpp"

namespace hastings {

Surrogate::Surrogate(const Space& space, const Block& block, const std::vector<Peak>& peaks)
    : geometry_(space, block, peaks[0]) {
  if (peaks.size() == 1) return;
  for (const Peak& peak : peaks) {
    parts_.push_back({peak.ellipsoid, std::max(0.05, std::exp(peak.log_mass - peaks[0].log_mass))});
  }
}

std::vector<Component> Surrogate::components() const {
  std::vector<Component> components{{geometry_.ellipsoid, cover}};
  for (const auto& [ellipsoid, weight] : parts_) {
    components.push_back({ellipsoid, weight + cover / double(parts_.size())});
  }
  return components;
}

void Surrogate::refit(const Epoch& epoch, bool lacking) {
  const Warp before = geometry_.warp;
  const auto points = geometry_.refit(epoch);
  if (!points) return;
  for (auto& part : parts_) part.ellipsoid = geometry_.warp.translate(part.ellipsoid, before);
  std::erase_if(parts_, [](const auto& part) { return !part.ellipsoid.centre.allFinite(); });
  const bool grow =
      lacking && geometry_.dim() <= most_dimensions && epoch.ess > double(4 * geometry_.dim());
  if (grow || !parts_.empty()) fit_parts(*points, epoch, grow);
}

void Surrogate::fit_parts(const Matrix& points, const Epoch& epoch, bool grow) {
  const Ellipsoid& whole = geometry_.ellipsoid;
  const Matrix white = whole.whiten(points);
  const Index length = white.cols() / epoch.draws.chains();
  if (length < 3) return;
  std::vector<Index> older, newer;
  for (Index j = 0; j < white.cols(); ++j)
    (j % length < 2 * length / 3 ? older : newer).push_back(j);
  const Matrix training = white(Eigen::all, older), testing = white(Eigen::all, newer);
  const double ess = std::max(2 * epoch.ess, double(white.cols()) / 20);

  MixtureFit best({{{Vector::Zero(white.rows()), Shape::isotropic(white.rows(), 1)}, 1}},
                  part_degrees());
  best.improve(training, ess, 1);
  double highest = best.score(testing);
  const auto consider = [&](MixtureFit candidate, int iterations) {
    candidate.improve(training, ess, iterations);
    const double score = candidate.score(testing);
    if (!(score > highest + 0.02)) return;
    highest = score;
    best = std::move(candidate);
  };
  if (!parts_.empty()) {
    const Shape whitening = whole.shape.inverse();
    MixtureFit present(parts_, part_degrees());
    for (auto& [part, weight] : present.components)
      part = {whole.whiten(part.centre), whitening * part.shape};
    consider(present, 3);
  }
  if (grow && 2 * best.size() <= most_parts) consider(best.split(training, splits_++ % 3), 10);
  parts_.clear();
  if (best.size() == 1) return;
  best.improve(white, ess, 2);
  for (const auto& [part, weight] : best.components) parts_.push_back({whole.colour(part), weight});
}

}  // namespace hastings
