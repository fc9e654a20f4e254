// Findings, put into sentences: what is wrong, where, and what to try.
#pragma once
#include "hastings/density/evaluations.hpp"
#include "hastings/stopping/checks.hpp"

namespace hastings {

/// One sentence for each kind of failure, with the figures of its worst case.
std::vector<std::string> explain(const std::vector<Finding>& findings, const Space& space,
                                 Criteria criteria);

std::string explain(const Evaluations& evaluations);

}  // namespace hastings
