#include "hastings/targets/mixture.hpp"
#include "hastings/theory/coupled_gibbs.hpp"
#include "hastings/theory/coupled_hastings.hpp"
#include "hastings/theory/coupled_matrix.hpp"
#include "hastings/theory/coupled_scans.hpp"
#include "scheme.hpp"

namespace hastings::bindings {
namespace {

/// Wrapped, so that pybind11 does not take it for a Python function.
struct Coupled {
  theory::AnyCoupled<AnyTarget> step;
};

std::vector<theory::AnyCoupled<AnyTarget>> steps_of(const std::vector<Coupled>& parts) {
  std::vector<theory::AnyCoupled<AnyTarget>> steps;
  for (const Coupled& part : parts) steps.push_back(part.step);
  return steps;
}

using Propose = std::function<void(theory::Move, theory::Move, Pack, Mask)>;

/// Any pair of proposals, so that the coupled kernel is compiled once.
struct AnyProposals {
  Propose propose;
};

template <class Proposals>
Coupled coupled_hastings(const Scheme& scheme, Proposals proposals) {
  Propose propose = [held = std::move(proposals)](auto... arguments) mutable {
    held.propose(arguments...);
  };
  return {theory::CoupledHastings(AnyProposals{propose}, scheme.acceptance, scheme.block)};
}

/// `function(x, y, coupled)` gives both candidates and both log Hastings factors for each row.
struct PythonProposals {
  Callable function;

  void propose(theory::Move x, theory::Move y, Pack pack, Mask coupled) const {
    const Real flags = only(coupled, 1.0);
    const Array found = (*function)(rows_of(x.from, pack.active), rows_of(y.from, pack.active),
                                    rows_of({&flags, 1}, pack.active));
    Index row = 0;
    for_each_lane(pack.active, [&](Index lane) {
      for (const auto& [side, move] : {std::pair(0, x), std::pair(1, y)}) {
        write_lane(move.to, lane, found.data(row, side));
        set_lane(move.log_factor, lane, found.at(row, side, std::ssize(move.to)));
      }
      ++row;
    });
  }
};

/// Hands an estimator's terms to Python many at a time, as rows (pair, weight, state...).
struct Terms {
  const py::object& receive;
  Index width;
  std::vector<double> rows;

  void operator()(ConstCoordinates state, Index first_pair, Real weight) {
    for_each_lane(weight != 0.0, [&](Index lane) {
      rows.resize(rows.size() + width);
      double* row = &rows[rows.size() - width];
      row[0] = double(first_pair + lane);
      row[1] = lane_of(weight, lane);
      read_lane(state, lane, row + 2);
    });
    if (rows.size() > 1 << 17) flush();
  }

  void flush() {
    if (!rows.empty()) receive(Array({std::ssize(rows) / width, width}, rows.data()));
    rows.clear();
  }
};

/// The meeting times of the pairs that start at the columns of x and y, numbered from `first`.
Vector meet(Coupled kernel, AnyTarget target, const Space& space, const Matrix& x, const Matrix& y,
            theory::Lagging plan, std::uint64_t seed, Index first, Index batch,
            const py::object& receive) {
  Density density(std::move(target));
  density.confine(std::make_shared<Space>(space));
  Terms terms{receive, x.rows() + 2};
  Vector times(x.cols());
  Index steps = 0;
  const auto pause = [&] {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (++steps % 4096 == 0) const py::gil_scoped_release let_other_threads_run;
  };
  for (Index j = 0; j < x.cols(); j += batch) {
    const Index count = std::min(batch, x.cols() - j);
    theory::Pairs pairs{chains_at(x.middleCols(j, count), seed, first + j),
                        chains_at(y.middleCols(j, count), seed, first + j)};
    const auto met = theory::meeting_times(pairs, kernel.step, density, plan, terms, pause);
    for (Index k = 0; k < count; ++k) times[j + k] = lane_of(met[k / lanes], k % lanes);
  }
  terms.flush();
  return times;
}

}  // namespace

void bind_theory_couplings(py::module_& module) {
  using namespace theory;
  py::class_<Coupled>(module, "Coupled");
  py::class_<Lagging>(module, "Lagging")
      .def(py::init<Index, Index, Index, Index>(), "lag"_a, "max_steps"_a, "first"_a, "last"_a);
  module.def("meeting_times", meet, "kernel"_a, "target"_a, "space"_a, "x"_a, "y"_a, "lagging"_a,
             "seed"_a, "first_pair"_a, "batch"_a, "receive"_a);

  module.def(
      "coupled_walk",
      [](const Scheme& scheme, Shape shape, Increments steps, Block integers, bool reflect) {
        const RandomWalk walk(std::move(shape), steps, std::move(integers));
        return coupled_hastings(scheme, WalkProposals(walk, reflect));
      },
      "scheme"_a, "shape"_a, "increments"_a, "integers"_a, "reflect"_a);
  module.def(
      "coupled_independence",
      [](const Scheme& scheme, const std::vector<Component>& components, double degrees) {
        const Independence proposal{targets::Mixture(with_degrees(components, degrees))};
        return coupled_hastings(scheme, SharedProposal<targets::Mixture>{proposal});
      },
      "scheme"_a, "components"_a, "df"_a);
  module.def(
      "coupled_python",
      [](const Scheme& scheme, py::object function) {
        return coupled_hastings(scheme, PythonProposals{Callable(function)});
      },
      "scheme"_a, "propose"_a);
  module.def(
      "coupled_matrix",
      [](const py::array_t<Index>& starts, const py::array_t<int>& columns, const Array& masses,
         bool monotone) {
        const auto copy = [](const auto& a) { return std::vector(a.data(), a.data() + a.size()); };
        return Coupled{CoupledMatrix{
            std::make_shared<TransitionRows>(copy(starts), copy(columns), copy(masses)), monotone}};
      },
      "indptr"_a, "indices"_a, "data"_a, "monotone"_a);
  module.def(
      "coupled_gaussian",
      [](const targets::Gaussian& target, const Block& block) {
        return Coupled{CoupledGibbs(GaussianPair(target, block))};
      },
      "target"_a, "block"_a);
  module.def(
      "coupled_top_level",
      [](const targets::HierarchicalNormal& target, bool mu, bool A) {
        return Coupled{CoupledGibbs(TopLevelPair{target, mu, A})};
      },
      "target"_a, "moves_mu"_a, "moves_A"_a);
  module.def(
      "common_numbers", [](PyKernel kernel) { return Coupled{CommonNumbers(std::move(kernel))}; },
      "kernel"_a);
  module.def(
      "coupled_in_turn",
      [](const std::vector<Coupled>& parts) { return Coupled{InTurn<AnyTarget>{steps_of(parts)}}; },
      "parts"_a);
  module.def(
      "coupled_at_random",
      [](const std::vector<Coupled>& parts, std::vector<double> weights, bool permute) {
        return Coupled{AtRandom<AnyTarget>(steps_of(parts), std::move(weights), permute)};
      },
      "parts"_a, "weights"_a, "permute"_a);
}

}  // namespace hastings::bindings
