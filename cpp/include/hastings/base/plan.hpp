#pragma once
#include <map>

#include "hastings/base/archive.hpp"
#include "hastings/base/space.hpp"

namespace hastings {

/// What one kernel moves, and with which tuned values.
struct PlanEntry {
  std::string kernel;
  Block block;
  Index depth = 0;  ///< How many scans enclose it.
  std::map<std::string, std::vector<double>> values;
  std::vector<std::string> problems;

  void set(const std::string& name, double value) { values[name] = {value}; }

  template <class Numbers>
    requires requires(const Numbers& all) { all.begin(); }
  void set(const std::string& name, const Numbers& all) {
    values[name].assign(all.begin(), all.end());
  }

  void persist(Archive& archive) { archive(kernel, block, depth, values, problems); }
};

using Plan = std::vector<PlanEntry>;

template <class P>
void describe_proposal(const P& proposal, PlanEntry& entry) {
  if constexpr (requires { proposal.describe(entry); }) proposal.describe(entry);
}

}  // namespace hastings
