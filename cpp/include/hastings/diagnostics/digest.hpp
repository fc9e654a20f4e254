// Diagnostics from running sums, for draws that are too many to hold.
#pragma once
#include "hastings/diagnostics/mixing.hpp"
#include "hastings/linear/matrix.hpp"

namespace hastings {

/// Sums of one series over chains. Each chain's steps are cut into the same batches.
struct SeriesSums {
  double squares = 0;  ///< Of the values, each times the steps that it stands for.
  double batch_means = 0, squared_batch_means = 0;  ///< Each times its batch's squared length.

  void add(const SeriesSums& other) {
    squares += other.squares;
    batch_means += other.batch_means;
    squared_batch_means += other.squared_batch_means;
  }
};

/// What is known of one quantity without its draws. Each was given a score: an increasing function
/// of it that is 0 near the median, and grows so slowly that, as with ranks, no heavy tail decides
/// alone. The score's square, its spread, shows the tails.
struct Digest {
  Index looks = 0;                 ///< The draws of each chain that were scored.
  double steps = 0;                ///< Those that they stand for.
  double squared_lengths = 0;      ///< Summed over one chain's batches.
  Eigen::ArrayXd scores, spreads;  ///< Each chain's means.
  SeriesSums score_sums, spread_sums;
  double lowest = infinity, highest = -infinity;  ///< Of every draw.
  Index frozen_chains = 0;
};

/// Effective sizes by batch means, with that of the spread for the tails', and an R-hat of whole
/// chains. The sizes err low. `quantities` are being diagnosed in all.
Mixing diagnose(const Digest& digest, Index quantities);

}  // namespace hastings
