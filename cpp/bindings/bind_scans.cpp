#include "bindings.hpp"
#include "hastings/automatic/contest.hpp"
#include "hastings/tuning/adaptive_scan.hpp"

namespace hastings::bindings {
namespace {

struct HeldRule {
  SelectionRule rule;
};

}  // namespace

void bind_scans(py::module_& module) {
  using Kernels = std::vector<PyKernel>;
  py::class_<Updates>(module, "Updates").def(py::init<std::vector<Block>, Vector, Vector>());
  py::class_<HeldRule>(module, "SelectionRule")
      .def_static("gap", [] { return HeldRule{gap_rule()}; })
      .def_static("variance", [](Vector c) { return HeldRule{variance_rule(std::move(c))}; })
      .def_static("python", [](py::object held) {
        return HeldRule{[function = Callable(held)](const Epoch& epoch, const Updates& updates,
                                                    const Vector& present) {
          const py::gil_scoped_acquire gil;
          return (*function)(arrays_of(epoch.draws), Vector(present), Vector(updates.costs),
                             epoch.steps, epoch.warming_up)
              .cast<Vector>();
        }};
      });
  module.def("pseudo_gap", &pseudo_gap);
  module.def("gap_probabilities", &gap_probabilities);
  module.def("variance_probabilities", &variance_probabilities);

  module.def("fixed_scan", [](Kernels kernels, int order) {
    return PyKernel(FixedScan(std::move(kernels), Order(order)));
  });
  module.def("random_scan", [](Kernels kernels, const Vector& weights) {
    return PyKernel(RandomScan(std::move(kernels), weights));
  });
  module.def("adaptive_scan", [](Kernels kernels, const HeldRule& held, Updates updates,
                                 bool keep_adapting) {
    return PyKernel(AdaptiveScan(std::move(kernels), held.rule, std::move(updates), keep_adapting));
  });
  module.def("contest", [](PyKernel favourite, PyKernel challenger) {
    return PyKernel(Contest(std::move(favourite), std::move(challenger)));
  });
}

}  // namespace hastings::bindings
