#include "bindings.hpp"

namespace hastings::bindings {
namespace {

/// A Python function of one point. Anything it returns but a float goes to `convert(value, x)`.
struct PlainCallback {
  Callable function, convert;

  double operator()(std::span<const double> x) const {
    try {
      const Array point = fresh_copy(x);
      const auto value =
          py::reinterpret_steal<py::object>(PyObject_CallOneArg((*function).ptr(), point.ptr()));
      if (!value) throw py::error_already_set();
      if (PyFloat_Check(value.ptr())) return PyFloat_AS_DOUBLE(value.ptr());
      return (*convert)(value, fresh_copy(x)).cast<double>();
    } catch (py::error_already_set& error) {
      error.value().attr("point") = fresh_copy(x);
      throw;
    }
  }

  // The function may keep or change its argument. Given the data, the constructor makes two arrays.
  static Array fresh_copy(std::span<const double> x) {
    Array point(std::ssize(x));
    std::ranges::copy(x, point.mutable_data());
    return point;
  }
};

Array active_rows(const Points& points, std::span<const Mask> active) {
  Index count = 0, row = 0;
  for (const Mask mask : active) count += count_lanes(mask);
  Array rows({count, points.dim()});
  for (Index pack = 0; pack < points.packs(); ++pack) {
    for_each_lane(active[pack],
                  [&](Index lane) { read_lane(points[pack], lane, rows.mutable_data(row++)); });
  }
  return rows;
}

/// A Python function from an array of points, one in each row, to an array of as many values.
struct VectorizedCallback {
  Callable function;

  void evaluate(const Points& points, std::span<const Mask> active, std::span<Real> out) const {
    const Array rows = active_rows(points, active);
    if (rows.size() == 0) return;
    const Array values = (*function)(rows);
    Index row = 0;
    for (Index pack = 0; pack < points.packs(); ++pack) {
      for_each_lane(active[pack], [&](Index lane) { set_lane(out[pack], lane, values.at(row++)); });
    }
  }
};

/// A target, and a Python function from points in rows to their gradients in rows. It is not
/// called where there is no density.
struct WithGradient {
  AnyTarget target;
  Callable function;
  std::vector<Mask> inside;

  void evaluate(const Points& points, std::span<const Mask> active, std::span<Real> out) {
    target.evaluate(points, active, out);
  }

  void evaluate(const Points& points, std::span<const Mask> active, std::span<Real> out,
                Points& gradients) {
    target.evaluate(points, active, out);
    inside.resize(active.size());
    for (size_t pack = 0; pack < active.size(); ++pack) {
      inside[pack] = active[pack] & (abs(out[pack]) < infinity);
    }
    const py::gil_scoped_acquire gil;
    const Array rows = active_rows(points, inside);
    if (rows.size() == 0) return;
    const Array slopes = (*function)(rows);
    if (slopes.size() != rows.size()) throw std::length_error("The gradients have the wrong size.");
    const double* next = slopes.data();
    for (Index pack = 0; pack < points.packs(); ++pack) {
      for_each_lane(inside[pack], [&](Index lane) {
        write_lane(gradients[pack], lane, std::exchange(next, next + points.dim()));
      });
    }
  }
};

/// A C function. If it fails, by its status or by setting the alarm, that is passed on
/// to `fail(status, x)`.
struct CompiledCallback {
  std::uintptr_t address, data;
  bool has_status;
  Callable fail;
  const volatile bool* alarm;
  std::vector<double> copy;  ///< The function may write to its argument.

  double operator()(std::span<const double> x) {
    copy.assign(x.begin(), x.end());
    const int size = int(x.size());
    void* user_data = reinterpret_cast<void*>(data);
    double value = not_a_number;
    int status = 0;
    if (has_status) {
      status = reinterpret_cast<int (*)(int, double*, double*, void*)>(address)(size, copy.data(),
                                                                                &value, user_data);
    } else {
      value =
          reinterpret_cast<double (*)(int, double*, void*)>(address)(size, copy.data(), user_data);
    }
    if (status == 0 && !(alarm && *alarm)) return value;
    const py::gil_scoped_acquire gil;
    return (*fail)(status, PlainCallback::fresh_copy(x)).cast<double>();
  }
};

}  // namespace

void bind_callbacks(py::module_& module) {
  module.def(
      "plain_callback",
      [](py::object function, py::object convert) {
        return AnyTarget(Pointwise(PlainCallback{Callable(function), Callable(convert)}));
      },
      "function"_a, "convert"_a);
  module.def(
      "vectorized_callback",
      [](py::object function) { return AnyTarget(VectorizedCallback{Callable(function)}); },
      "function"_a);
  module.def(
      "with_gradient",
      [](AnyTarget target, py::object function) {
        return AnyTarget(WithGradient{std::move(target), Callable(function)});
      },
      "target"_a, "gradient"_a);
  module.def(
      "compiled_callback",
      [](std::uintptr_t address, std::uintptr_t data, bool has_status, py::object fail,
         std::uintptr_t alarm) {
        return AnyTarget(Pointwise(CompiledCallback{address, data, has_status, Callable(fail),
                                                    reinterpret_cast<const bool*>(alarm)}));
      },
      "address"_a, "user_data"_a, "has_status"_a, "fail"_a, "alarm_address"_a);
  module.def(
      "capsule_pointers",
      [](const py::capsule& capsule) {
        return std::pair(std::uintptr_t(capsule.get_pointer()),
                         std::uintptr_t(PyCapsule_GetContext(capsule.ptr())));
      },
      "capsule"_a);
}

}  // namespace hastings::bindings
