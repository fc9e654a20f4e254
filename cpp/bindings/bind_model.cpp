#include "bindings.hpp"
#include "hastings/kernels/gibbs.hpp"
#include "hastings/kernels/scans.hpp"
#include "hastings/model/parallel_walks.hpp"
#include "hastings/model/repeated.hpp"

namespace hastings::bindings {
namespace {

/// Updates that the plan shows as one line.
struct NamedScan : FixedScan<PyKernel> {
  std::string name;
  std::shared_ptr<const Block> block;

  void describe(Plan& plan) const { plan.push_back({name, *block}); }
};

using Seeds = py::array_t<std::uint64_t, py::array::c_style | py::array::forcecast>;

/// A formula's outputs at each row of `points`, whose random numbers come from that row's seed.
Array values_at(model::Formula formula, const Array& points, const Seeds& seeds) {
  const Index count = points.shape(0), dim = points.shape(1), size = formula.size();
  Array values({count, size});
  std::vector<Real> x(dim, Real(0.0));
  for (Index first = 0; first < count; first += lanes) {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    const Index used = std::min(lanes, count - first);
    for (const auto& [start, length] : formula.reads()) {
      for (Index lane = 0; lane < lanes; ++lane) {
        write_lane(std::span(x).subspan(start, length), lane,
                   points.data(first + std::min(lane, used - 1)) + start);
      }
    }
    Word own(0);
    for (Index lane = 0; lane < used; ++lane) set_lane(own, lane, *seeds.data(first + lane));
    Random random(own);
    formula.run(x, random);
    double* out = values.mutable_data() + first * size;
    formula.for_each_output([&](Index i, const Real& value) {
      for (Index lane = 0; lane < used; ++lane) out[lane * size + i] = lane_of(value, lane);
    });
  }
  return values;
}

}  // namespace

void bind_model(py::module_& module) {
  using model::Assignment, model::Formula;
  const auto shared = [](Block block) { return std::make_shared<const Block>(std::move(block)); };
  py::class_<Formula>(module, "Formula")
      .def(py::init<graph::Interpreter, Formula::Stretches, std::vector<Index>>(), "interpreter"_a,
           "reads"_a, "sizes"_a)
      .def("at", &values_at, "points"_a, "seeds"_a);
  py::class_<model::Remembered>(module, "Remembered").def(py::init<Formula>(), "formula"_a);
  module.def(
      "formula_gibbs",
      [=](Formula draw, const Block& block) {
        return PyKernel(Gibbs(Assignment{std::move(draw), shared(block)}, block));
      },
      "draw"_a, "block"_a);
  module.def(
      "parallel_walks",
      [=](std::optional<model::Remembered> totals, Formula prepare, Formula height, Formula finish,
          Block block, Index steps) {
        return PyKernel(model::ParallelWalks(std::move(totals), std::move(prepare),
                                             std::move(height), {std::move(finish), shared(block)},
                                             steps));
      },
      "totals"_a, "prepare"_a, "log_density"_a, "finish"_a, "block"_a, "steps"_a);
  module.def(
      "repeated",
      [](PyKernel kernel, Index steps, std::optional<AnyTarget> sketch, Space space) {
        std::optional<Density<AnyTarget>> density(std::move(sketch));
        if (density) density->confine(std::make_shared<const Space>(std::move(space)));
        return PyKernel(model::Repeated(std::move(kernel), steps, std::move(density)));
      },
      "kernel"_a, "steps"_a, "approximation"_a, "space"_a);
  module.def(
      "named_scan",
      [=](std::vector<PyKernel> kernels, std::string name, Block block) {
        return PyKernel(NamedScan{FixedScan(std::move(kernels)), std::move(name), shared(block)});
      },
      "kernels"_a, "name"_a, "block"_a);
}

}  // namespace hastings::bindings
