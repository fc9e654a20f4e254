#pragma once
#include <memory>

#include "hastings/random/alias.hpp"
#include "hastings/random/random.hpp"
#include "hastings/simd/points.hpp"

namespace hastings::targets {

/// Any law on a grid, from its weights in C order. The state is an index into the grid.
class Finite {
 public:
  Finite(std::vector<Index> shape, std::span<const double> weights) {
    std::vector<double> logs;
    for (const double weight : weights) logs.push_back(std::log(weight));
    table_ = std::make_shared<const Table>(
        Table{std::move(shape), std::move(logs), AliasTable(weights)});
  }

  Real log_density(ConstCoordinates x) const {
    Real cell(0.0), values(-infinity);
    Mask on_grid(true);
    for (size_t i = 0; i < x.size(); ++i) {
      const double length = double(table_->shape[i]);
      on_grid = on_grid & (x[i] >= 0.0) & (x[i] < length) & (x[i] == floor(x[i]));
      cell = cell * length + x[i];
    }
    for_each_lane(on_grid, [&](Index lane) {
      set_lane(values, lane, table_->logs[Index(lane_of(cell, lane))]);
    });
    return values;
  }

  /// Draws the whole state afresh, which is its conditional given nothing.
  void draw(Coordinates x, Random& random, Mask active, Index) const {
    const Real uniform = random.uniform();
    for_each_lane(active, [&](Index lane) {
      Index cell = table_->alias(lane_of(uniform, lane));
      for (Index i = std::ssize(x) - 1; i >= 0; cell /= table_->shape[i--]) {
        set_lane(x[i], lane, double(cell % table_->shape[i]));
      }
    });
  }

 private:
  struct Table {
    std::vector<Index> shape;
    std::vector<double> logs;
    AliasTable alias;
  };
  std::shared_ptr<const Table> table_;
};

}  // namespace hastings::targets
