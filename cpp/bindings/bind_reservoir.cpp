#include "bindings.hpp"
#include "hastings/density/reservoir.hpp"
#include "hastings/random/random.hpp"

namespace hastings::bindings {
namespace {

/// A target whose evaluations are offered to a reservoir, which nearly always declines them.
class Sampled {
 public:
  Sampled(AnyTarget target, std::shared_ptr<Reservoir> reservoir, std::uint64_t seed)
      : target_(std::move(target)), reservoir_(std::move(reservoir)), point_(reservoir_->dim()) {
    SplitMix expand{seed};
    for (Word& word : bits_.state) {
      for (Index lane = 0; lane < lanes; ++lane) set_lane(word, lane, expand());
    }
  }

  Costs costs() const { return target_.costs(); }

  template <class... Gradients>
  void evaluate(const Points& points, std::span<const Mask> active, std::span<Real> out,
                Gradients&... gradients) {
    target_.evaluate(points, active, out, gradients...);
    for (Index pack = 0; pack < points.packs(); ++pack)
      offer(points[pack], active[pack], out[pack]);
  }

 private:
  void offer(ConstCoordinates x, Mask active, Real values) {
    Reservoir& reservoir = *reservoir_;
    const auto point = [&](Index lane) -> std::span<const double> {
      read_lane(x, lane, point_.data());
      return point_;
    };
    Mask record = values > reservoir.height();
    for (Index i = 0; i < reservoir.dim(); ++i)
      record = record | (x[i] < reservoir.low(i)) | (x[i] > reservoir.high(i));
    // A diverging trajectory leaves the numbers, and +inf ends the run.
    active = active & ~(values == infinity);
    for_each_lane(active & record & (values > reservoir.floor()), [&](Index lane) {
      if (is_finite(point(lane))) reservoir.add_record(point_, lane_of(values, lane));
    });
    // Keys owe nothing to the values, so the uniform stratum is a fair sample of any noise. The
    // point sets them apart from those of this target's other copies.
    const Real keys = to_uniform(bits_() ^ (as_word(x[0]) << 24));
    const Mask common = (values > reservoir.common_height()) & (keys >= reservoir.common_limit());
    for_each_lane(active & ~common, [&](Index lane) {
      const double key = lane_of(keys, lane);
      const double value = std::max(-infinity, lane_of(values, lane));  // NaN rejects too.
      const Index own = value > reservoir.floor() ? reservoir.stratum_of_hit(value)
                                                  : reservoir.stratum_of_miss(point(lane));
      if (key >= std::max(reservoir.limit(own), reservoir.limit(Reservoir::uniform))) return;
      if (!is_finite(point(lane))) return;
      reservoir.add(Reservoir::uniform, key, point_, value);
      if (own != Reservoir::uniform) reservoir.add(own, key, point_, value);
    });
  }

  static bool is_finite(std::span<const double> point) {
    return std::ranges::all_of(point, [](double value) { return std::isfinite(value); });
  }

  AnyTarget target_;
  std::shared_ptr<Reservoir> reservoir_;
  std::vector<double> point_;
  Xoshiro<Word> bits_;
};

using Strata = Eigen::Matrix<Index, Eigen::Dynamic, 1>;

/// The points, their log densities, strata and keys, and each stratum's limit.
using Contents = std::tuple<RowMatrix, Vector, Strata, Vector, Vector>;

Contents contents_of(const Reservoir& reservoir) {
  Index count = 0, row = 0;
  for (Index k = 0; k < reservoir.strata(); ++k) count += std::ssize(reservoir.entries(k));
  Contents contents(RowMatrix(count, reservoir.dim()), Vector(count), Strata(count), Vector(count),
                    Vector(reservoir.strata()));
  auto& [points, log_density, strata, keys, limits] = contents;
  for (Index k = 0; k < reservoir.strata(); ++k) {
    limits[k] = reservoir.limit(k);
    for (const Reservoir::Entry& entry : reservoir.entries(k)) {
      points.row(row) = entry.point;
      log_density[row] = entry.log_density;
      strata[row] = k;
      keys[row++] = entry.key;
    }
  }
  return contents;
}

void absorb(Reservoir& reservoir, const Contents& contents) {
  const auto& [points, log_density, strata, keys, limits] = contents;
  const Index count = points.rows(), dim = reservoir.dim();
  const bool fits = points.cols() == dim && log_density.size() == count && strata.size() == count &&
                    keys.size() == count && limits.size() <= reservoir.strata() &&
                    (strata.array() >= 0 && strata.array() < reservoir.strata()).all();
  if (!fits) throw std::invalid_argument("The saved evaluations are of another shape.");
  if (count == 0) return;
  // Entries first, since some of the outermost may tie with their limit.
  for (Index row = 0; row < count; ++row)
    reservoir.add(strata[row], keys[row], {points.row(row).data(), size_t(dim)}, log_density[row]);
  reservoir.follow({limits.data(), size_t(limits.size())}, log_density.maxCoeff());
}

}  // namespace

void bind_reservoir(py::module_& module) {
  py::class_<Reservoir, std::shared_ptr<Reservoir>>(module, "Reservoir")
      .def(py::init<Index>(), "dim"_a)
      .def("contents", &contents_of)
      .def("absorb", &absorb, "contents"_a)
      .def(
          "sampling",
          [](std::shared_ptr<Reservoir> reservoir, AnyTarget target, std::uint64_t seed) {
            return AnyTarget(Sampled(std::move(target), std::move(reservoir), seed));
          },
          "target"_a, "seed"_a);
}

}  // namespace hastings::bindings
