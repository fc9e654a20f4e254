#include "bindings.hpp"
#include "hastings/base/parallel.hpp"
#include "hastings/diagnostics/estimate.hpp"
#include "hastings/diagnostics/unseen.hpp"
#include "hastings/stopping/problems.hpp"

namespace hastings::bindings {
namespace {

Trace trace_of(const Array& draws, Index quantity) {
  const Index length = draws.shape(1), count = draws.shape(2);
  return {draws.data() + quantity, draws.shape(0), length, length * count, count};
}

/// A row of `statistics(trace)` for each quantity of an array (chain, draw, quantity).
RowMatrix tabulate(const Array& draws, Index width, Index threads,
                   const std::function<Vector(const Trace&)>& statistics) {
  const Index count = draws.shape(2);
  RowMatrix table(count, width);
  const py::gil_scoped_release released;
  parallel_for(count, threads, [&](Index k) { table.row(k) = statistics(trace_of(draws, k)); });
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
      "draws"_a, "threads"_a, "binned"_a = false);
  module.def(
      "diagnose_derived",
      [](const Array& draws, decltype(Space::name) name, double bulk, double tail,
         Index quantities) {
        std::vector<Finding> findings;
        for (Index k = 0; k < draws.shape(2); ++k)
          findings.push_back(examine_derived(trace_of(draws, k), k, {bulk, tail}, quantities));
        std::ranges::stable_sort(findings, std::greater{}, &Finding::shortfall);
        return std::pair(findings.at(0).shortfall,
                         explain(findings, {.name = std::move(name)}, {bulk, tail}));
      },
      "draws"_a, "label"_a, "ess_bulk"_a, "ess_tail"_a, "quantities"_a);
  module.def(
      "means",
      [](const Array& draws, Index threads, double run_ess) {
        return tabulate(draws, 3, threads, [&](const Trace& trace) {
          const Estimate mean = estimate_mean(trace, run_ess);
          return Vector{{mean.value, mean.error, mean.standard_deviation}};
        });
      },
      "draws"_a, "threads"_a, "run_ess"_a);
  module.def(
      "have_usual_values",
      [](const Array& draws, Index threads) {
        return tabulate(draws, 1, threads, [](const Trace& trace) {
          return Vector::Constant(1, usual_value(trace).has_value()).eval();
        });
      },
      "draws"_a, "threads"_a);
  module.def("unseen_share", &unseen_share, "ess"_a);
  module.def(
      "unseen_errors_if_independent",
      [](const Array& draws, Index threads) {
        return tabulate(draws, 1, threads, [](const Trace& trace) {
          const std::optional<double> usual = usual_value(trace);
          const double error = usual ? unseen_error(trace, *usual, infinity, infinity) : 0;
          return Vector::Constant(1, error).eval();
        });
      },
      "draws"_a, "threads"_a);
  module.def(
      "tail_shapes",
      [](const Array& draws, Index threads) {
        return tabulate(draws, 1, threads, [](const Trace& trace) {
          return Vector::Constant(1, tail_shape(trace)).eval();
        });
      },
      "draws"_a, "threads"_a);
}

}  // namespace hastings::bindings
