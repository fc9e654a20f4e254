#pragma once
#include <map>

#include "hastings/archive.hpp"
#include "hastings/linear/matrix.hpp"
#include "hastings/targets/space.hpp"

namespace hastings {

/// What one kernel moves, and with which tuned values.
struct PlanEntry {
  std::string kernel;
  Block block;
  Index depth = 0;  ///< How many scans enclose it.
  std::map<std::string, std::vector<double>> values;
  std::vector<std::string> problems;

  void set(const std::string& name, double value) { values[name] = {value}; }
  void set(const std::string& name, const Vector& all) { values[name] = {all.begin(), all.end()}; }

  void persist(Archive& archive) { archive(kernel, block, depth, values, problems); }
};

using Plan = std::vector<PlanEntry>;

template <class P>
void describe_proposal(const P& proposal, PlanEntry& entry) {
  if constexpr (requires { proposal.describe(entry); }) proposal.describe(entry);
}

}  // namespace hastings
