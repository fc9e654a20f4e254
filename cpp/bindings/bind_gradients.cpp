#include "hastings/tuning/gradient_kernel.hpp"
#include "scheme.hpp"

namespace hastings::bindings {
namespace {

template <class P>
PyKernel gradient_kernel(const Scheme& scheme, std::optional<double> step_size,
                         std::optional<Index> steps, std::optional<Shape> shape, int metric) {
  return GradientKernel<P, AnyAcceptance>({step_size, steps, std::move(shape), MetricKind(metric)},
                                          scheme.acceptance, scheme.block);
}

}  // namespace

void bind_gradients(py::module_& module) {
  module.def("hamiltonian", &gradient_kernel<Hamiltonian>, "scheme"_a, "step_size"_a, "steps"_a,
             "metric"_a, "metric_kind"_a);
  module.def("langevin", &gradient_kernel<Langevin>, "scheme"_a, "step_size"_a, "steps"_a,
             "metric"_a, "metric_kind"_a);
  module.def("barker_proposal", &gradient_kernel<BarkerProposal>, "scheme"_a, "step_size"_a,
             "steps"_a, "metric"_a, "metric_kind"_a);
}

}  // namespace hastings::bindings
