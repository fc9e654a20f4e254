#include "bindings.hpp"
#include "hastings/base/parallel.hpp"
#include "hastings/run/batches.hpp"
#include "hastings/run/run.hpp"

namespace hastings::bindings {
namespace {

using bindings::arrays_of;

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

const char* name_of(Statistic kind) {
  return std::array{"acceptance_rate", "diverging", "energy"}[size_t(kind)];
}

/// Arrays (chain, draw) by name, which share the storage.
py::dict statistics_of(const Draws& draws) {
  const py::capsule owner(new Draws(draws), [](void* held) { delete static_cast<Draws*>(held); });
  const Index bytes = sizeof(double);
  py::dict arrays;
  for (const Statistic kind : all_statistics) {
    if (!draws.holds(kind)) continue;
    const Trace trace = draws.trace(kind);
    arrays[name_of(kind)] = py::array_t<double>(
        {trace.chains, trace.draws}, {trace.chain_stride * bytes, bytes}, trace.data, owner);
  }
  return arrays;
}

py::dict dict_of(const Result& result) {
  py::list history;
  for (const auto& [step, plan] : result.history)
    history.append(py::make_tuple(step, list_of(plan)));
  return py::dict(
      "draws"_a = arrays_of(result.draws), "sample_stats"_a = statistics_of(result.draws),
      "columns"_a = py::array_t<Index>(std::ssize(result.columns), result.columns.data()),
      "problems"_a = result.problems, "evaluations"_a = result.evaluations,
      "warmup"_a = result.warmup, "thin"_a = result.thin, "last_step"_a = result.last_step,
      "ess_left_out"_a = result.ess_left_out, "plan"_a = list_of(result.plan),
      "history"_a = history);
}

using NamedArrays = std::map<std::string, py::array_t<double>>;

/// A copy of an array (chain, draw, column), and of arrays (chain, draw).
Draws draws_of(const py::array_t<double>& values, const py::array_t<double>& log_density,
               const NamedArrays& sample_stats) {
  const auto numbers = values.unchecked<3>();
  Draws draws(values.shape(0), values.shape(2));
  draws.rearrange(0, 1, values.shape(1));
  draws.extend_to(values.shape(1));
  for (Index chain = 0; chain < draws.chains(); ++chain) {
    for (Index draw = 0; draw < draws.size(); ++draw) {
      for (Index i = 0; i < draws.width(); ++i) draws.row(chain, draw)[i] = numbers(chain, draw, i);
      draws.log_density(chain, draw) = log_density.at(chain, draw);
    }
  }
  for (const Statistic kind : all_statistics) {
    const auto found = sample_stats.find(name_of(kind));
    if (found == sample_stats.end()) continue;
    draws.hold(kind);
    for (Index chain = 0; chain < draws.chains(); ++chain) {
      for (Index draw = 0; draw < draws.size(); ++draw)
        draws.statistic(kind, chain, draw) = found->second.at(chain, draw);
    }
  }
  return draws;
}

using Bytes = py::array_t<std::uint8_t, py::array::c_style>;

std::string string_of(const Bytes& bytes) { return {bytes.data(), bytes.data() + bytes.size()}; }

/// The fields of a snapshot, as arrays that share its storage.
py::tuple arrays_of(std::shared_ptr<const Snapshot> snapshot) {
  using Held = decltype(snapshot);
  const py::capsule owner(new Held(snapshot), [](void* held) { delete static_cast<Held*>(held); });
  const auto& [state, positions, covers] = *snapshot;
  return py::make_tuple(
      Bytes(std::ssize(state), reinterpret_cast<const std::uint8_t*>(state.data()), owner),
      Array({positions.cols(), positions.rows()}, positions.data(), owner), covers);
}

/// Has `save() -> str` and `load(str)` persist the state that Python holds.
void accompany(Run& run, py::object save, py::object load) {
  run.companion = [save = Callable(save), load = Callable(load)](Archive& archive) {
    const py::gil_scoped_acquire gil;
    std::string state = archive.reads() ? "" : (*save)().cast<std::string>();
    archive(state);
    if (archive.reads()) (*load)(state);
  };
}

/// Has `diagnose(draws, criteria, may_go_on) -> (shortfall, problems)` diagnose derived quantities.
void consult(Run& run, py::object diagnose) {
  run.diagnose_derived = [diagnose = Callable(diagnose)](const Result& draws, Criteria criteria,
                                                         bool may_go_on) {
    const py::gil_scoped_acquire gil;
    const py::tuple found =
        (*diagnose)(dict_of(draws), std::pair(criteria.bulk, criteria.tail), may_go_on);
    return DerivedDiagnosis{found[0].cast<double>(), found[1].cast<std::vector<std::string>>()};
  };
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
  py::class_<Options>(module, "Options")
      .def(py::init<Count, double, Count, Count, Count, Block, double, std::uint64_t, Index,
                    std::vector<bool>>(),
           "chains"_a, "ess"_a, "draws"_a, "warmup"_a, "thin"_a, "keep"_a, "max_time"_a, "seed"_a,
           "threads"_a, "proper"_a);
  module.def("usable_processors", &usable_processors);
  module.def(
      "default_chains",
      [](int evaluation, double ess, std::optional<Index> draws) {
        return default_chains(Evaluation(evaluation), {.ess = ess, .draws = draws});
      },
      "evaluation"_a, "ess"_a, "draws"_a);
  py::class_<Run>(module, "Run")
      .def(py::init([](AnyTarget target, PyKernel kernel, int evaluation, Space space, Matrix init,
                       bool dispersed, Options options) {
             return Run(std::make_unique<Batches<AnyTarget, PyKernel>>(
                            std::move(target), std::move(kernel), Evaluation(evaluation)),
                        std::move(space), std::move(init), dispersed, std::move(options));
           }),
           "target"_a, "kernel"_a, "evaluation"_a, "space"_a, "init"_a, "dispersed"_a, "options"_a)
      .def(
          "finish",
          [](Run& run, const py::function& observe, bool release_gil) {
            run.interrupt = [] {
              const py::gil_scoped_acquire gil;
              if (PyErr_CheckSignals() != 0) throw py::error_already_set();
            };
            std::optional<py::gil_scoped_release> released;
            if (release_gil) released.emplace();
            run.finish([&](const Progress& progress) {
              run.interrupt();
              const py::gil_scoped_acquire gil;
              observe(progress.warming_up, progress.fraction, progress.evaluations);
            });
          },
          "observe"_a, "release_gil"_a)
      .def("draws", [](const Run& run) { return arrays_of(run.draws()); })
      .def(
          "result",
          [](const Run& run, bool judged) {
            py::dict found = dict_of(run.result(judged));
            found["warming_up"] = run.progress().warming_up;
            return found;
          },
          "diagnose"_a)
      .def_property_readonly("finished", &Run::finished)
      .def_property_readonly("at_rest", &Run::at_rest)
      .def_property_readonly("inheriting", &Run::inheriting)
      .def("persist_with", &accompany, "save"_a, "load"_a)
      .def("set_derived_check", &consult, "check"_a)
      .def("snapshot", [](Run& run) { return arrays_of(run.snapshot()); })
      .def("evaluation_cache", [](Run& run) { return py::bytes(run.journal()); })
      .def("reference_points",
           [](const Run& run) {
             const auto [points, log_density] = run.witnesses();
             return std::pair(RowMatrix(points.transpose()), log_density);
           })
      .def(
          "restore",
          [](Run& run, const Bytes& state, const RowMatrix& positions, Index covers,
             const Bytes& journal, const py::array_t<double>& values,
             const py::array_t<double>& log_density, const NamedArrays& sample_stats,
             Index last_step) {
            run.restore(std::make_shared<const Snapshot>(
                            Snapshot{string_of(state), positions.transpose(), covers}),
                        string_of(journal), draws_of(values, log_density, sample_stats), last_step);
          },
          "state"_a, "positions"_a, "covers"_a, "evaluation_cache"_a, "draws"_a, "log_density"_a,
          "sample_stats"_a, "last_step"_a)
      .def("extend", &Run::extend, "draws"_a, "ess"_a)
      .def(
          "inherit",
          [](Run& run, const py::array_t<double>& values, const py::array_t<double>& log_density,
             const NamedArrays& sample_stats, Index thin, Index last_step) {
            run.inherit(draws_of(values, log_density, sample_stats), thin, last_step);
          },
          "draws"_a, "log_density"_a, "sample_stats"_a, "thin"_a, "last_step"_a);
}

}  // namespace hastings::bindings
