#include "bindings.hpp"
#include "hastings/targets/curved.hpp"
#include "hastings/targets/logistic_regression.hpp"
#include "hastings/targets/mixture.hpp"
#include "hastings/targets/product.hpp"

namespace hastings::bindings {
namespace {

Space space_of(Index dim, const RowMatrix& bounds, std::vector<bool> integer,
               decltype(Space::name) name) {
  return {dim, bounds_of(bounds), std::move(integer), std::move(name)};
}

}  // namespace

void bind_targets(py::module_& module) {
  using namespace targets;
  py::class_<Space>(module, "Space")
      .def(py::init(&space_of), "dim"_a, "bounds"_a, "integer"_a, "label"_a);
  py::class_<Shape>(module, "Shape")
      .def_static("diagonal", &Shape::diagonal, "scales"_a)
      .def_static("triangular", &Shape::triangular, "lower"_a);
  py::class_<Component>(module, "Component")
      .def(py::init([](Vector centre, Shape shape, double weight) {
             return Component{{std::move(centre), std::move(shape)}, weight};
           }),
           "mean"_a, "shape"_a, "weight"_a);
  py::class_<AnyTarget>(module, "Target")
      .def(
          "evaluate",
          [](AnyTarget target, const Space& space, const Matrix& columns) {
            Density density(std::move(target));
            density.confine(std::make_shared<Space>(space));
            return density.evaluate(columns);
          },
          "space"_a, "columns"_a)
      .def(
          "differentiate",
          [](AnyTarget target, const Space& space, const Matrix& columns) {
            Density density(std::move(target));
            density.confine(std::make_shared<Space>(space));
            Matrix gradients;
            Vector values = density.evaluate(columns, &gradients);
            return std::pair(values, gradients);
          },
          "space"_a, "columns"_a)
      .def_property_readonly("has_gradient",
                             [](const AnyTarget& target) { return target.costs().has_gradient; });

  module.def(
      "mixture",
      [](const std::vector<Component>& components, double degrees) {
        if (components.size() == 1) return AnyTarget(Elliptical(components[0].ellipsoid, degrees));
        return AnyTarget(Mixture(with_degrees(components, degrees)));
      },
      "components"_a, "df"_a);
  module.def(
      "banana", [](double curvature, double scale) { return AnyTarget(Banana{curvature, scale}); },
      "curvature"_a, "scale"_a);
  module.def("funnel", [](double scale) { return AnyTarget(Funnel{scale}); }, "scale"_a);
  module.def(
      "logistic_regression",
      [](const RowMatrix& design, const Vector& outcomes, double sd) {
        return AnyTarget(LogisticRegression(design, outcomes, sd));
      },
      "design"_a, "y"_a, "prior_sd"_a);
  module.def(
      "product",
      [](const RowMatrix& rows) {
        std::vector<Law> laws;
        for (const auto& row : rows.rowwise()) {
          laws.push_back({Law::Family(row[0]), row[1], row[2], row[3], row[4]});
        }
        return AnyTarget(Product(std::move(laws)));
      },
      "laws"_a);
}

}  // namespace hastings::bindings
