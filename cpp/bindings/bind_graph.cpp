#include "bindings.hpp"
#include "hastings/graph/graph_target.hpp"
#include "hastings/graph/operations.hpp"

namespace hastings::bindings {
namespace {

using Integers = py::array_t<std::int32_t, py::array::c_style | py::array::forcecast>;

/// A row of `rows` is an index into `names`, a size, three extents, and four operands of two
/// numbers each: the place, and bits for "in a table", "repeated" and "moves".
graph::Interpreter interpreter_of(const std::vector<std::string>& names, const Integers& rows,
                                  const std::vector<std::pair<Index, Index>>& stages,
                                  std::vector<double> scalars, const py::list& tables,
                                  std::vector<Index> outputs, Index dim, Index arena_size,
                                  double cost) {
  graph::Program program{.scalars = std::move(scalars),
                         .owner = std::make_shared<Callable>(tables),
                         .outputs = std::move(outputs),
                         .dim = dim,
                         .arena_size = arena_size,
                         .cost = cost};
  for (const auto& [end, length] : stages) program.stages.push_back({end, length});
  for (const py::handle table : tables) program.tables.push_back(table.cast<py::array>().data());
  for (Index i = 0; i < rows.shape(0); ++i) {
    const std::int32_t* row = rows.data(i);
    const auto operand = [&](Index k) {
      const std::int32_t bits = row[6 + 2 * k];
      return graph::Operand{row[5 + 2 * k], bool(bits & 1), !(bits & 2), bool(bits & 4)};
    };
    graph::Step& step =
        program.steps.emplace_back(graph::Step{nullptr,
                                               row[1],
                                               {row[2], row[3], row[4]},
                                               operand(0),
                                               {operand(1), operand(2), operand(3)}});
    step.routine = graph::operations().at(names.at(row[0]))(step);
    if (!step.routine) throw std::logic_error("A step has only constant operands.");
  }
  return graph::Interpreter(std::make_shared<const graph::Program>(std::move(program)));
}

/// The first `size` elements of an output, for each row of `points`.
Array outputs_at(graph::Interpreter& interpreter, const Array& points, Index output, Index size) {
  const Index count = points.shape(0);
  Array values({count, size});
  std::vector<Real> x(interpreter.program().dim, Real(0.0));
  for (Index first = 0; first < count; first += lanes) {
    const Index used = std::min(lanes, count - first);
    for (Index lane = 0; lane < used; ++lane) write_lane(x, lane, points.data(first + lane));
    interpreter.run(x);
    for (Index lane = 0; lane < used; ++lane) {
      read_lane({interpreter.output(output), size_t(size)}, lane,
                values.mutable_data(first + lane));
    }
  }
  return values;
}

/// An elementwise operation on arrays of one length, so that constants fold as programs run.
Array applied(const std::string& name, const std::vector<Array>& operands) {
  const Index count = operands.at(0).size();
  std::array<Real, 4> arena{};
  graph::Step step{.size = 1, .out = {3}, .in = {{{0}, {1}, {2}}}};
  step.routine = graph::operations().at(name)(step);
  Array values(count);
  for (Index first = 0; first < count; first += lanes) {
    const size_t bytes = std::min(lanes, count - first) * sizeof(double);
    for (size_t k = 0; k < operands.size(); ++k)
      std::memcpy(static_cast<void*>(&arena.at(k)), operands[k].data() + first, bytes);
    step.routine(step, {arena.data()}, 1);
    std::memcpy(values.mutable_data() + first, &arena[3], bytes);
  }
  return values;
}

graph::Original original_of(const py::object& original) {
  return {[held = Callable(original)](std::span<const double> x) {
            const py::gil_scoped_acquire gil;
            return (*held).attr("evaluate")(Array(std::ssize(x), x.data())).cast<double>();
          },
          [held = Callable(original)](std::span<const double> x, double value, double best) {
            const py::gil_scoped_acquire gil;
            (*held).attr("audit")(Array(std::ssize(x), x.data()), value, best);
          }};
}

}  // namespace

void bind_graph(py::module_& module) {
  using graph::Interpreter;
  module.attr("tile") = graph::tile;
  module.attr("absorbed_at_once") = graph::absorbed_at_once;
  module.def("applied", &applied, "operation"_a, "operands"_a);
  py::class_<Interpreter>(module, "Interpreter")
      .def(py::init(&interpreter_of), "operations"_a, "steps"_a, "stages"_a, "scalars"_a,
           "tables"_a, "outputs"_a, "dim"_a, "arena_size"_a, "cost"_a)
      .def(
          "outputs_at",
          [](Interpreter copy, const Array& points, Index output, Index size) {
            return outputs_at(copy, points, output, size);
          },
          "points"_a, "output"_a, "size"_a);
  module.def(
      "graph_target",
      [](Interpreter value, std::optional<Interpreter> gradient, const py::object& original) {
        return AnyTarget(graph::GraphTarget(
            std::move(value), std::move(gradient),
            original.is_none() ? std::nullopt : std::optional(original_of(original))));
      },
      "value"_a, "with_gradient"_a, "original"_a);
}

}  // namespace hastings::bindings
