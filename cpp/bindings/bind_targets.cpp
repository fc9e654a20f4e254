#include "bindings.hpp"
#include "hastings/targets/curved.hpp"
#include "hastings/targets/logistic_regression.hpp"
#include "hastings/targets/mixture.hpp"
#include "hastings/targets/product.hpp"

namespace hastings::bindings {

void bind_targets(py::module_& module) {
  using namespace targets;
  py::class_<Shape>(module, "Shape")
      .def_static("diagonal", &Shape::diagonal)
      .def_static("triangular", &Shape::triangular);
  py::class_<Component>(module, "Component")
      .def(py::init([](Vector centre, Shape shape, double weight) {
        return Component{{std::move(centre), std::move(shape)}, weight};
      }));
  py::class_<AnyTarget>(module, "Target")
      .def("evaluate",
           [](AnyTarget target, const Space& space, const Matrix& columns) {
             Density density(std::move(target));
             density.confine(std::make_shared<Space>(space));
             return density.evaluate(columns);
           })
      .def("differentiate",
           [](AnyTarget target, const Space& space, const Matrix& columns) {
             Density density(std::move(target));
             density.confine(std::make_shared<Space>(space));
             Matrix gradients;
             Vector values = density.evaluate(columns, &gradients);
             return std::pair(values, gradients);
           })
      .def_property_readonly("has_gradient",
                             [](const AnyTarget& target) { return target.costs().has_gradient; });

  module.def("mixture", [](const std::vector<Component>& components, double degrees) {
    if (components.size() == 1) return AnyTarget(Elliptical(components[0].ellipsoid, degrees));
    return AnyTarget(Mixture(components, degrees));
  });
  module.def("banana",
             [](double curvature, double scale) { return AnyTarget(Banana{curvature, scale}); });
  module.def("funnel", [](double scale) { return AnyTarget(Funnel{scale}); });
  module.def("logistic_regression", [](const RowMatrix& design, const Vector& outcomes, double sd) {
    return AnyTarget(LogisticRegression(design, outcomes, sd));
  });
  module.def("product", [](const RowMatrix& rows) {
    std::vector<Law> laws;
    for (const auto& row : rows.rowwise()) {
      laws.push_back({Law::Family(row[0]), row[1], row[2], row[3], row[4]});
    }
    return AnyTarget(Product(std::move(laws)));
  });
}

}  // namespace hastings::bindings
