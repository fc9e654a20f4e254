#pragma once
#include "hastings/base/basics.hpp"

namespace hastings {

/// Walker's (1977) table, which turns one uniform into one of many outcomes in constant time.
class AliasTable {
 public:
  explicit AliasTable(std::span<const double> weights);

  Index operator()(double uniform) const {
    const double place = uniform * double(cells_.size());
    const Index cell = std::min(Index(place), std::ssize(cells_) - 1);
    return place - double(cell) < cells_[cell].threshold ? cell : cells_[cell].alias;
  }

 private:
  struct Cell {
    double threshold;
    Index alias;
  };
  std::vector<Cell> cells_;
};

}  // namespace hastings
