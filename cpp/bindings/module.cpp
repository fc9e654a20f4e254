#include "bindings.hpp"

PYBIND11_MODULE(HASTINGS_MODULE, module) {
  using namespace hastings::bindings;
  module.attr("lanes") = hastings::lanes;
  bind_targets(module);
  bind_callbacks(module);
  bind_graph(module);
  bind_kernels(module);
  bind_gradients(module);
  bind_gibbs(module);
  bind_model(module);
  bind_scans(module);
  bind_diagnostics(module);
  bind_run(module);
  bind_reservoir(module);
  bind_theory(module);
  bind_theory_couplings(module);
}
