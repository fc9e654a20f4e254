#pragma once
#include "acceptance.hpp"
#include "hastings/tuning/adaptive.hpp"

namespace hastings::bindings {

/// What a Hastings kernel needs besides its proposal.
struct Scheme {
  AnyAcceptance acceptance;
  Block block;

  template <class P>
  PyKernel fixed(P proposal) const {
    return Hastings(std::move(proposal), acceptance, block);
  }

  template <class P, class R>
  PyKernel tuned(P proposal, R rule, bool keep_adapting = false) const {
    return Adaptive(Hastings(std::move(proposal), acceptance, block), std::move(rule),
                    keep_adapting);
  }
};

}  // namespace hastings::bindings
