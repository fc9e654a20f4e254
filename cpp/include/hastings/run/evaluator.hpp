#pragma once
#include "hastings/run/chain_set.hpp"
#include "hastings/run/evaluation_cache.hpp"

namespace hastings {

/// Evaluates points outside the chains' steps: for the starts, for searches and for adaptation.
class Evaluator {
 public:
  /// A slow target gets `group` points at a time.
  Evaluator(ChainSet& chain_set, const Space& space, Index group)
      : chain_set_(&chain_set), space_(&space), group_(group) {}

  Vector evaluate(Matrix points, Matrix* gradients = nullptr);

  Evaluate as_evaluate();
  Differentiate as_differentiate();

  /// Many densities fail exactly on a bound, so such points get -inf, unless chains start there.
  void allow_bounds_if_at(const Matrix& starts);

  /// Evaluations that the cache answered, which were made before the run was resumed.
  Index recalled() const { return recalled_; }

  /// Forgets all that `persist` covers, and the cache.
  void rewind();

  void persist(Archive& archive) { archive(allows_bounds_, recalled_, highest, height); }

  std::function<void()> pause;  ///< If set, called between evaluations. It may throw.
  EvaluationCache cache;
  Vector highest;  ///< The best point so far.
  double height = -infinity;

 private:
  Vector evaluate_group(const Matrix& points, Matrix* gradients);

  ChainSet* chain_set_;
  const Space* space_;
  Index group_, recalled_ = 0;
  bool allows_bounds_ = false, worked_ = false;
};

}  // namespace hastings
