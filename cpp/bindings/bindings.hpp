#pragma once
#include <pybind11/eigen.h>
#include <pybind11/functional.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "hastings/kernels/any_kernel.hpp"

namespace hastings::bindings {

namespace py = pybind11;
using namespace py::literals;
using Array = py::array_t<double, py::array::c_style | py::array::forcecast>;
using PyKernel = AnyKernel<AnyTarget>;

/// A Python function that can be copied without the GIL.
class Callable {
 public:
  explicit Callable(py::object function)
      : function_(new py::object(std::move(function)), [](py::object* held) {
          const py::gil_scoped_acquire gil;
          delete held;
        }) {}

  const py::object& operator*() const { return *function_; }

 private:
  std::shared_ptr<py::object> function_;
};

/// The lanes of `mask`, one in each row.
inline Array rows_of(ConstCoordinates x, Mask mask) {
  Array rows({count_lanes(mask), std::ssize(x)});
  Index row = 0;
  for_each_lane(mask, [&](Index lane) { read_lane(x, lane, rows.mutable_data(row++)); });
  return rows;
}

/// The numbers within the run of the chains in a pack's active lanes.
inline std::vector<Index> chains_of(const Pack& pack) {
  std::vector<Index> chains;
  for_each_lane(pack.active, [&](Index lane) { chains.push_back(pack.first_chain + lane); });
  return chains;
}

/// The values and the log densities, as arrays that share the storage.
inline py::tuple arrays_of(const Draws& draws) {
  const py::capsule owner(new Draws(draws), [](void* held) { delete static_cast<Draws*>(held); });
  const Index bytes = sizeof(double), row = bytes * draws.width();
  const bool empty = draws.size() == 0;
  return py::make_tuple(
      py::array_t<double>({draws.chains(), draws.size(), draws.width()},
                          {draws.capacity() * row, row, bytes}, empty ? nullptr : draws.row(0, 0),
                          owner),
      py::array_t<double>({draws.chains(), draws.size()}, {draws.capacity() * bytes, bytes},
                          empty ? nullptr : &draws.log_density(0, 0), owner));
}

/// From rows of (index, low, high).
inline std::vector<Bound> bounds_of(const RowMatrix& rows) {
  std::vector<Bound> bounds;
  for (const auto& row : rows.rowwise()) bounds.push_back({Index(row[0]), row[1], row[2]});
  return bounds;
}

void bind_targets(py::module_& module);
void bind_callbacks(py::module_& module);
void bind_graph(py::module_& module);
void bind_kernels(py::module_& module);
void bind_gradients(py::module_& module);
void bind_gibbs(py::module_& module);
void bind_model(py::module_& module);
void bind_scans(py::module_& module);
void bind_diagnostics(py::module_& module);
void bind_run(py::module_& module);
void bind_reservoir(py::module_& module);
void bind_theory(py::module_& module);
void bind_theory_couplings(py::module_& module);

}  // namespace hastings::bindings
