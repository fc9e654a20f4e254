#pragma once
#include <memory>

#include "hastings/proposals/proposal.hpp"
#include "hastings/random/alias.hpp"

namespace hastings {

/// A proposal on a block of bounded integers, from the probability of each move. Row and column
/// numbers are the block's states in C order.
class MatrixProposal {
 public:
  MatrixProposal(const RowMatrix& matrix, std::vector<Bound> ranges) {
    Table table{matrix.array().log(), {}, std::move(ranges)};
    for (Index i = 0; i < matrix.rows(); ++i)
      table.rows.emplace_back(std::span(matrix.row(i).data(), matrix.cols()));
    table_ = std::make_shared<const Table>(std::move(table));
  }

  Real propose(ConstCoordinates x, Coordinates y, Pack pack) const {
    const auto length = [&](size_t k) {
      return Index(table_->ranges[k].high - table_->ranges[k].low) + 1;
    };
    Real state(0.0), log_factor(0.0);
    for (size_t k = 0; k < x.size(); ++k)
      state = state * double(length(k)) + (x[k] - table_->ranges[k].low);
    const Real uniform = pack.random.uniform();
    for_each_lane(pack.active, [&](Index lane) {
      const Index from = Index(lane_of(state, lane));
      Index to = table_->rows[from](lane_of(uniform, lane));
      set_lane(log_factor, lane, table_->logs(to, from) - table_->logs(from, to));
      for (size_t k = x.size(); k-- > 0; to /= length(k))
        set_lane(y[k], lane, table_->ranges[k].low + double(to % length(k)));
    });
    return log_factor;
  }

  void describe(PlanEntry& entry) const { entry.kernel = "Proposal.from_matrix"; }

 private:
  struct Table {
    RowMatrix logs;
    std::vector<AliasTable> rows;
    std::vector<Bound> ranges;
  };
  std::shared_ptr<const Table> table_;
};

}  // namespace hastings
