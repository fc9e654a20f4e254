#include "bindings.hpp"
#include "hastings/kernels/enumerate.hpp"
#include "hastings/kernels/gibbs.hpp"
#include "hastings/targets/finite.hpp"
#include "hastings/targets/gaussian.hpp"
#include "hastings/targets/hierarchical_normal.hpp"
#include "hastings/targets/ising.hpp"
#include "hastings/tuning/directional.hpp"
#include "hastings/tuning/tuned_slice.hpp"
#include "scheme.hpp"

namespace hastings::bindings {
namespace {

/// `function(x, chains)` gives the block's new values for the rows of x.
struct PythonConditional {
  Callable function;
  Block block;

  void draw(Coordinates x, Random& random, Mask active, Index first_chain) const {
    const Array drawn = (*function)(rows_of(x, active), chains_of({random, active, first_chain}));
    const double* value = drawn.data();
    for_each_lane(active, [&](Index lane) {
      for (const Index i : block) set_lane(x[i], lane, *value++);
    });
  }
};

template <class Target>
py::class_<Target> bind_with_conditionals(py::module_& module, const char* name) {
  return py::class_<Target>(module, name).def("as_target", [](const Target& target) {
    return AnyTarget(target);
  });
}

}  // namespace

void bind_gibbs(py::module_& module) {
  using namespace targets;
  bind_with_conditionals<Gaussian>(module, "Gaussian")
      .def(py::init([](const Component& law, const Space& space) {
             return Gaussian(law.ellipsoid, space.bounds);
           }),
           "component"_a, "space"_a)
      .def(
          "gibbs",
          [](const Gaussian& target, const Block& block) {
            return PyKernel(Gibbs(Gaussian::Conditional(target, block), block));
          },
          "block"_a)
      .def(
          "directional",
          [](const Gaussian& target, bool keep_adapting) {
            return PyKernel(Directional(GibbsAlong(target), {}, keep_adapting));
          },
          "keep_adapting"_a);
  bind_with_conditionals<Finite>(module, "Finite")
      .def(py::init([](const Array& weights) {
             return Finite({weights.shape(), weights.shape() + weights.ndim()},
                           std::span(weights.data(), weights.size()));
           }),
           "weights"_a)
      .def("gibbs", [](const Finite& target) { return PyKernel(Gibbs(target, {})); });
  bind_with_conditionals<Ising>(module, "Ising")
      .def(py::init<Block, double, double, bool>(), "shape"_a, "coupling"_a, "field"_a,
           "periodic"_a)
      .def("independent", &Ising::independent, "sites"_a)
      .def(
          "gibbs",
          [](const Ising& target, const Block& sites) {
            return PyKernel(Gibbs(Ising::Conditional{target, sites}, sites));
          },
          "sites"_a);
  bind_with_conditionals<HierarchicalNormal>(module, "HierarchicalNormal")
      .def(py::init<std::vector<double>, double, double, double>(), "y"_a, "variance"_a, "a"_a,
           "b"_a)
      .def(
          "gibbs",
          [](const HierarchicalNormal& target, const Block& block) {
            return PyKernel(Gibbs(HierarchicalNormal::Conditional(target, block), block));
          },
          "block"_a);

  module.def(
      "python_gibbs",
      [](py::object function, const Block& block, Index checks) {
        return PyKernel(Gibbs(PythonConditional{Callable(function), block}, block, checks));
      },
      "draw"_a, "block"_a, "checked_steps"_a);
  module.def(
      "enumerate", [](const RowMatrix& ranges) { return PyKernel(Enumerate(bounds_of(ranges))); },
      "ranges"_a);
  module.def(
      "slice",
      [](Index coordinate, std::optional<double> width, bool integer) {
        return width ? PyKernel(Slice(coordinate, *width, integer))
                     : PyKernel(TunedSlice(coordinate, integer));
      },
      "coordinate"_a, "width"_a, "integer"_a);
  module.def(
      "directional",
      [](const Scheme& scheme, bool by_slice, bool keep_adapting) {
        if (by_slice) return PyKernel(Directional(SliceAlong(), scheme.block, keep_adapting));
        return PyKernel(Directional(HastingsAlong(scheme.acceptance), scheme.block, keep_adapting));
      },
      "scheme"_a, "by_slice"_a, "keep_adapting"_a);
}

}  // namespace hastings::bindings
