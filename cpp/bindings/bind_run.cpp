#include "bindings.hpp"
#include "hastings/run/batches.hpp"
#include "hastings/run/run.hpp"

namespace hastings::bindings {
namespace {

py::list list_of(const Plan& plan) {
  py::list entries;
  for (const PlanEntry& entry : plan) {
    py::dict values;
    for (const auto& [name, numbers] : entry.values)
      values[name.c_str()] = Array(std::ssize(numbers), numbers.data());
    entries.append(py::make_tuple(entry.kernel, entry.block, entry.depth, values));
  }
  return entries;
}

py::dict dict_of(const Result& result) {
  using namespace py::literals;
  py::list history;
  for (const auto& [step, plan] : result.history)
    history.append(py::make_tuple(step, list_of(plan)));
  return py::dict(
      "draws"_a = arrays_of(result.draws),
      "columns"_a = py::array_t<Index>(std::ssize(result.columns), result.columns.data()),
      "problems"_a = result.problems, "evaluations"_a = result.evaluations,
      "warmup"_a = result.warmup, "thin"_a = result.thin, "plan"_a = list_of(result.plan),
      "history"_a = history);
}

Space space_of(Index dim, const RowMatrix& bounds, std::vector<bool> integer,
               decltype(Space::name) name) {
  return {dim, bounds_of(bounds), std::move(integer), std::move(name)};
}

}  // namespace

void bind_run(py::module_& module) {
  using Count = std::optional<Index>;
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const BadPoint& bad) {
      const py::object error = py::handle(PyExc_ValueError)(bad.what());
      error.attr("point") = Array(std::ssize(bad.point), bad.point.data());
      py::set_error(PyExc_ValueError, error);
    }
  });
  py::class_<Space>(module, "Space").def(py::init(&space_of));
  py::class_<Options>(module, "Options")
      .def(py::init<Count, double, Count, Count, Count, Block, double, std::uint64_t, Index>());
  module.def("default_chains",
             [](int evaluation) { return default_chains(Evaluation(evaluation)); });
  py::class_<Run>(module, "Run")
      .def(py::init([](AnyTarget target, PyKernel kernel, int evaluation, Space space, Matrix init,
                       bool dispersed, Options options) {
        return Run(std::make_unique<Batches<AnyTarget, PyKernel>>(
                       std::move(target), std::move(kernel), Evaluation(evaluation)),
                   std::move(space), std::move(init), dispersed, std::move(options));
      }))
      .def("finish",
           [](Run& run, const py::function& observe, bool release_gil) {
             std::optional<py::gil_scoped_release> released;
             if (release_gil) released.emplace();
             run.finish([&](const Progress& progress) {
               const py::gil_scoped_acquire gil;
               if (PyErr_CheckSignals() != 0) throw py::error_already_set();
               observe(progress.warming_up, progress.fraction, progress.evaluations);
             });
           })
      .def("draws", [](const Run& run) { return arrays_of(run.draws()); })
      .def("positions", &Run::positions)
      .def("result", [](Run& run) { return dict_of(run.result()); });
}

}  // namespace hastings::bindings
