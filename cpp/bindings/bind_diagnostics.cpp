#include "bindings.hpp"
#include "hastings/diagnostics/estimate.hpp"
#include "hastings/run/parallel.hpp"

namespace hastings::bindings {
namespace {

/// A row of `statistics(trace)` for each quantity of an array (chain, draw, quantity).
RowMatrix tabulate(const Array& draws, Index width, Index threads,
                   const std::function<Vector(const Trace&)>& statistics) {
  const Index chains = draws.shape(0), length = draws.shape(1), count = draws.shape(2);
  const double* data = draws.data();
  RowMatrix table(count, width);
  const py::gil_scoped_release released;
  parallel_for(count, threads, [&](Index k) {
    table.row(k) = statistics({data + k, chains, length, length * count, count});
  });
  return table;
}

}  // namespace

void bind_diagnostics(py::module_& module) {
  module.def(
      "mixing",
      [](const Array& draws, Index threads, bool binned) {
        return tabulate(draws, 3, threads, [&](const Trace& trace) {
          const Mixing mixing = diagnose(trace, binned ? Ranks::binned : Ranks::exact);
          return Vector{{mixing.ess_bulk, mixing.ess_tail, mixing.rhat}};
        });
      },
      py::arg("draws"), py::arg("threads"), py::arg("binned") = false);
  module.def("means", [](const Array& draws, Index threads) {
    return tabulate(draws, 3, threads, [](const Trace& trace) {
      const Estimate mean = estimate_mean(trace);
      return Vector{{mean.value, mean.error, mean.standard_deviation}};
    });
  });
  module.def("tail_shapes", [](const Array& draws, Index threads) {
    return tabulate(draws, 1, threads, [](const Trace& trace) {
      return Vector::Constant(1, tail_shape(trace)).eval();
    });
  });
}

}  // namespace hastings::bindings
