#pragma once
#include <optional>

#include "hastings/base/parallel.hpp"
#include "hastings/base/space.hpp"

namespace hastings {

struct Options {
  std::optional<Index> chains;
  /// Without `draws`, the run ends at this bulk effective sample size, and 0.4 of it in the tails.
  double ess = 1000;
  std::optional<Index> draws;   ///< Kept per chain, after thinning.
  std::optional<Index> warmup;  ///< Steps per chain.
  std::optional<Index> thin;
  Block keep;                  ///< The coordinates to store. Empty means all.
  double max_time = infinity;  ///< In seconds.
  std::uint64_t seed = 0;
  Index threads = usable_processors();
  /// For each coordinate, whether it is known to have a proper law. Empty means none.
  std::vector<bool> proper = {};
};

}  // namespace hastings
