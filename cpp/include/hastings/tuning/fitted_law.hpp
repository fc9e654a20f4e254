#pragma once
#include "hastings/fit/gap_search.hpp"
#include "hastings/proposals/jump_limit.hpp"
#include "hastings/tuning/geometry.hpp"

namespace hastings {

/// A mixture of t laws that imitates a block's target, in unconstrained coordinates. It starts as
/// one law for each peak, and is meant to be wider than the target everywhere.
class FittedLaw {
 public:
  struct Effort {
    Index search = 0;  ///< Evaluations to spend on closing gaps.
    Retransform retransform = Retransform::within_bounds;
    bool find_edges = false;  ///< See `Geometry::discover_edges`.
  };

  /// In more than this many it gets no new components.
  static constexpr Index most_dimensions = 64;

  /// The effective draws that are worth waiting for, if the first fit is poor.
  static double ess_to_fit(Index dim) { return 150 + 10 * double(dim); }

  FittedLaw(Setup& setup, const Block& block, const std::vector<Peak>& peaks);

  const Geometry& geometry() const { return geometry_; }
  const JumpLimit& jump_limit() const { return jump_limit_; }
  Index size() const { return mixture_.size(); }  ///< Its fitted components.

  /// Those to propose from: the fitted ones, and some that guard against a poor fit.
  std::vector<Component> components() const;

  /// By how many nats target / law exceeded its median at the worst of the latest draws, before
  /// they were fitted. Chains stick at such a place for about exp(gap) steps. It is 0 on a block.
  double gap() const { return gap_; }

  /// The share of the mass in the components that the last refit added.
  double found() const { return found_; }

  Index searched() const { return searched_; }  ///< Evaluations, in all searches for gaps.

  double proposal_cost() const;  ///< In operations, as is the next.
  double refit_cost(const Epoch& epoch) const;

  void refit(const Epoch& epoch, Effort effort);

  /// Measures the `gap` alone.
  void inspect(const Epoch& epoch);

  /// Finds undeclared edges and transforms them away, without fitting the law.
  void transform_edges(const Epoch& epoch);

  FittedLaw() = default;  ///< To be read into.
  void persist(Archive& archive) {
    archive(geometry_, jump_limit_, mixture_, modes_, block_, random_, fitted_at_, searched_, gap_,
            found_);
  }

 private:
  GapSearch gaps_in(const Matrix& cloud, const Epoch& epoch) const;
  Block unseen(Index points, const Epoch& epoch) const;
  void limit_jumps(Vector low, Vector high);

  Geometry geometry_;
  JumpLimit jump_limit_;
  MixtureFit mixture_;       ///< Its first component is the geometry's law.
  std::vector<Peak> modes_;  ///< If the search found several.
  Block block_;
  ScalarRandom random_;
  Index fitted_at_ = 0, searched_ = 0;
  double gap_ = 0, found_ = 0;
};

}  // namespace hastings
