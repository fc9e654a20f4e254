#include "bindings.hpp"
#include "hastings/tuning/adaptive_scan.hpp"

namespace hastings::bindings {
namespace {

struct HeldRule {
  SelectionRule rule;
};

}  // namespace

void bind_scans(py::module_& module) {
  using Kernels = std::vector<PyKernel>;
  py::class_<Updates>(module, "Updates")
      .def(py::init<std::vector<Block>, Vector, Vector>(), "blocks"_a, "costs"_a, "effects"_a);
  py::class_<HeldRule>(module, "SelectionRule")
      .def_static("gap", [] { return HeldRule{gap_rule()}; })
      .def_static(
          "variance", [](Vector c) { return HeldRule{variance_rule(std::move(c))}; },
          "coefficients"_a)
      .def_static(
          "python",
          [](py::object held) {
            return HeldRule{[function = Callable(held)](const Epoch& epoch, const Updates& updates,
                                                        const Vector& present) {
              const py::gil_scoped_acquire gil;
              return (*function)(arrays_of(epoch.draws), Vector(present), Vector(updates.costs),
                                 epoch.steps, epoch.warming_up)
                  .cast<Vector>();
            }};
          },
          "rule"_a);
  module.def("pseudo_gap", &pseudo_gap, "cov"_a, "updates"_a, "probabilities"_a);
  module.def("gap_probabilities", &gap_probabilities, "cov"_a, "updates"_a, "tolerance"_a);
  module.def("variance_probabilities", &variance_probabilities, "cov"_a, "updates"_a,
             "coefficients"_a);

  module.def(
      "fixed_scan",
      [](Kernels kernels, int order) {
        return PyKernel(FixedScan(std::move(kernels), Order(order)));
      },
      "kernels"_a, "order"_a);
  module.def(
      "random_scan",
      [](Kernels kernels, const Vector& weights) {
        return PyKernel(RandomScan(std::move(kernels), weights));
      },
      "kernels"_a, "weights"_a);
  module.def(
      "adaptive_scan",
      [](Kernels kernels, const HeldRule& held, Updates updates, bool keep_adapting) {
        return PyKernel(
            AdaptiveScan(std::move(kernels), held.rule, std::move(updates), keep_adapting));
      },
      "kernels"_a, "rule"_a, "updates"_a, "keep_adapting"_a);
}

}  // namespace hastings::bindings
