#include "hastings/kernels/gibbs.hpp"
#include "hastings/proposals/random_walk.hpp"
#include "hastings/theory/offered.hpp"
#include "hastings/theory/stairway.hpp"
#include "scheme.hpp"

namespace hastings::bindings {
namespace {

/// One value for each chain, in lanes.
std::vector<Real> packed(const Vector& values) {
  std::vector<Real> packs(packs_for(values.size()), Real(0.0));
  std::memcpy(static_cast<void*>(packs.data()), values.data(), values.size() * sizeof(double));
  return packs;
}

/// For the move from each column of x to that of y. A rule of the ratio needs no rows in them.
Vector acceptance_probabilities(const AnyAcceptance& acceptance, const Matrix& x, const Matrix& y,
                                const Vector& log_numerators, const Vector& log_denominators) {
  Hastings kernel(theory::Offered{}, acceptance);
  const std::vector<Real> above = packed(log_numerators), below = packed(log_denominators);
  std::vector<Real> from(x.rows(), Real(0.0)), to = from;
  Vector probabilities(log_numerators.size());
  for (Index first = 0; first < probabilities.size(); first += lanes) {
    const Index count = std::min(lanes, probabilities.size() - first);
    for (Index lane = 0; lane < count; ++lane) {
      write_lane(from, lane, x.col(first + lane).data());
      write_lane(to, lane, y.col(first + lane).data());
    }
    const Real alpha = kernel.probability<ConstCoordinates>(
        from, to, above[first / lanes], below[first / lanes], first_lanes(count));
    for (Index lane = 0; lane < count; ++lane) probabilities[first + lane] = lane_of(alpha, lane);
  }
  return probabilities;
}

/// The columns of `states` after a Hastings step with the given candidates and uniforms.
Matrix offered_step(const Scheme& scheme, AnyTarget target, const Space& space, Matrix states,
                    const Matrix& candidates, const Vector& log_factors, const Vector& uniforms) {
  Density density(std::move(target));
  density.confine(std::make_shared<Space>(space));
  Chains<> chains = chains_at(states, 0);
  Hastings kernel(theory::Offered{chains_at(candidates, 0).points, packed(log_factors)},
                  scheme.acceptance, scheme.block);
  theory::step_with(kernel, chains, density, packed(uniforms));
  for (Index j = 0; j < states.cols(); ++j) {
    read_lane(chains.points[j / lanes], j % lanes, states.col(j).data());
  }
  return states;
}

/// The columns of `states` after some steps of a kernel that needs no setting up.
Matrix advance(PyKernel kernel, AnyTarget target, Matrix states, Index steps, std::uint64_t seed) {
  Density density(std::move(target));
  for (Index first = 0; first < states.cols(); first += lanes) {
    auto columns = states.middleCols(first, std::min(lanes, states.cols() - first));
    Chains<> chains = chains_at(columns, seed, first);
    for (Index step = 0; step < steps; ++step) {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      kernel.step(chains, density);
    }
    for (Index j = 0; j < chains.count; ++j) read_lane(chains.points[0], j, columns.col(j).data());
  }
  return states;
}

template <class Walk>
void advance_by(Walk& walk, const Array& leans) {
  const py::gil_scoped_release released;
  walk.advance({leans.data(), size_t(leans.size())});
}

}  // namespace

void bind_theory(py::module_& module) {
  using namespace theory;
  module.def("acceptance_probabilities", acceptance_probabilities, "acceptance"_a, "x"_a, "y"_a,
             "log_numerators"_a, "log_denominators"_a);
  module.def("offered_step", offered_step, "scheme"_a, "target"_a, "space"_a, "states"_a,
             "candidates"_a, "log_factors"_a, "uniforms"_a);
  module.def("advance", advance, "kernel"_a, "target"_a, "states"_a, "steps"_a, "seed"_a);
  module.attr("bactrian_humps") = py::make_tuple(Increments::hump, Increments::hump_width);
  module.def("stairway", [] { return AnyTarget(Stairway{}); });
  module.def(
      "stairway_gibbs", [](Index i) { return PyKernel(Gibbs(Stairway::Conditional{i}, {i})); },
      "coordinate"_a);
  py::class_<StairwayChains>(module, "StairwayChains")
      .def(py::init<Index, std::uint64_t>(), "chains"_a, "seed"_a)
      .def("advance", advance_by<StairwayChains>, "leans"_a)
      .def(
          "heights",
          [](const StairwayChains& chains, Index count) {
            Vector heights(count);
            for (Index j = 0; j < count; ++j) heights[j] = chains.height(j);
            return heights;
          },
          "count"_a);
  py::class_<StairwayLaw>(module, "StairwayLaw")
      .def(py::init([](const Array& up, const Array& down) {
             return StairwayLaw({up.data(), up.data() + up.size()},
                                {down.data(), down.data() + down.size()});
           }),
           "up"_a, "down"_a)
      .def("advance", advance_by<StairwayLaw>, "leans"_a)
      .def("probabilities", [](const StairwayLaw& law) {
        return Array(std::ssize(law.probabilities()), law.probabilities().data());
      });
}

}  // namespace hastings::bindings
