#include "hastings/automatic/automatic.hpp"
#include "hastings/proposals/matrix_proposal.hpp"
#include "hastings/tuning/random_walk_rules.hpp"
#include "scheme.hpp"

namespace hastings::bindings {
namespace {

/// `function(x, chains)` gives the proposals and log Hastings factors for the rows of x.
struct PythonProposal {
  Callable function;
  std::string name;

  Real propose(ConstCoordinates x, Coordinates y, Pack pack) const {
    const auto [proposed, factors] =
        (*function)(rows_of(x, pack.active), chains_of(pack)).cast<std::pair<Array, Array>>();
    Real log_factor(0.0);
    Index row = 0;
    for_each_lane(pack.active, [&](Index lane) {
      write_lane(y, lane, proposed.data(row));
      set_lane(log_factor, lane, factors.at(row++));
    });
    return log_factor;
  }

  void describe(PlanEntry& entry) const { entry.kernel = name; }
};

}  // namespace

void bind_kernels(py::module_& module) {
  py::class_<PyKernel>(module, "Kernel");
  py::class_<AnyAcceptance>(module, "Acceptance")
      .def_static("metropolis", [] { return AnyAcceptance{Metropolis{}}; })
      .def_static("barker", [] { return AnyAcceptance{Barker{}}; })
      .def_static(
          "of_ratio",
          [](decltype(AnyAcceptance::OfRatio::g) g) { return AnyAcceptance{Balancing{g}}; }, "g"_a)
      .def_static(
          "of_states",
          [](decltype(AnyAcceptance::OfStates::alpha) alpha) {
            return AnyAcceptance{GeneralAcceptance{alpha}};
          },
          "alpha"_a);
  py::class_<Scheme>(module, "Scheme")
      .def(py::init<AnyAcceptance, Block>(), "acceptance"_a, "block"_a);
  py::class_<Increments>(module, "Increments")
      .def(py::init([](int family, double degrees) {
             return Increments{Increments::Family(family), degrees};
           }),
           "family"_a, "df"_a);

  module.def(
      "automatic", [](Block block) { return PyKernel(Automatic(std::move(block))); }, "block"_a);
  module.def(
      "random_walk",
      [](const Scheme& scheme, Shape shape, Increments increments, Block integers) {
        return scheme.fixed(
            WarpedWalk(RandomWalk(std::move(shape), increments, std::move(integers))));
      },
      "scheme"_a, "shape"_a, "increments"_a, "integers"_a);
  module.def(
      "learned_walk",
      [](const Scheme& scheme, Increments increments, const std::string& rule, bool keep_adapting) {
        const WarpedWalk walk(RandomWalk(Shape::isotropic(1, 1), increments));
        if (rule == "scale") return scheme.tuned(walk, TuneScale(), keep_adapting);
        if (rule == "robust") return scheme.tuned(walk, RobustAdaptiveMetropolis(), keep_adapting);
        return scheme.tuned(walk, AdaptiveMetropolis(), keep_adapting);
      },
      "scheme"_a, "increments"_a, "rule"_a, "keep_adapting"_a);
  module.def(
      "independence",
      [](const Scheme& scheme, const std::vector<Component>& components, double degrees) {
        return scheme.fixed(
            FittedIndependence(targets::Mixture(with_degrees(components, degrees))));
      },
      "scheme"_a, "components"_a, "df"_a);
  module.def(
      "learned_independence",
      [](const Scheme& scheme) { return scheme.tuned(FittedIndependence(), FitIndependence()); },
      "scheme"_a);
  module.def(
      "matrix_proposal",
      [](const Scheme& scheme, const RowMatrix& matrix, const RowMatrix& ranges) {
        return scheme.fixed(MatrixProposal(matrix, bounds_of(ranges)));
      },
      "scheme"_a, "matrix"_a, "ranges"_a);
  module.def(
      "python_proposal",
      [](const Scheme& scheme, py::object function, std::string name) {
        return scheme.fixed(PythonProposal{Callable(function), std::move(name)});
      },
      "scheme"_a, "propose"_a, "name"_a);
}

}  // namespace hastings::bindings
