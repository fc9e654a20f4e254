#include "hastings/run/evaluator.hpp"

namespace hastings {
namespace {

bool on_a_bound(const Eigen::Ref<const Vector>& x, const Space& space) {
  return std::ranges::any_of(space.bounds, [&](const Bound& bound) {
    return (x[bound.index] == bound.low || x[bound.index] == bound.high) &&
           !space.is_integer(bound.index);
  });
}

}  // namespace

Vector Evaluator::evaluate(Matrix points, Matrix* gradients) {
  for (Index j = 0; j < points.cols() && !allows_bounds_; ++j) {
    if (on_a_bound(points.col(j), *space_)) points(0, j) = not_a_number;  // Not evaluated.
  }
  const Evaluation kind = chain_set_->evaluation();
  if (kind == Evaluation::lanes || kind == Evaluation::vectorized || points.cols() <= group_)
    return evaluate_group(points, gradients);
  Vector values(points.cols());
  Matrix slopes;
  if (gradients) gradients->resize(points.rows(), points.cols());
  for (Index first = 0; first < points.cols(); first += group_) {
    const Index count = std::min(group_, points.cols() - first);
    values.segment(first, count) =
        evaluate_group(points.middleCols(first, count), gradients ? &slopes : nullptr);
    if (gradients) gradients->middleCols(first, count) = slopes;
  }
  return values;
}

Vector Evaluator::evaluate_group(const Matrix& points, Matrix* gradients) {
  const size_t key = EvaluationCache::key_of(points, gradients);
  Vector values;
  if (const EvaluationCache::Entry* entry = cache.recall(key)) {
    recalled_ += entry->evaluations;
    values = entry->log_density;
    if (gradients) *gradients = entry->gradients;
  } else {
    // However little time there is, a bad start is reported, and a resumed run gains something.
    if (std::exchange(worked_, true) && pause) pause();
    const Index before = chain_set_->evaluations().count;
    values = chain_set_->evaluate(points, gradients);
    cache.record(key, chain_set_->evaluations().count - before, values, gradients);
  }
  if (Index best; values.size() > 0 && values.maxCoeff(&best) > height) {
    height = values[best];
    highest = points.col(best);
  }
  return values;
}

void Evaluator::rewind() {
  recalled_ = 0;
  height = -infinity;
  cache = {};
}

Evaluate Evaluator::as_evaluate() {
  return [this](const Matrix& points) { return evaluate(points); };
}

Differentiate Evaluator::as_differentiate() {
  return [this](const Matrix& points, Matrix& gradients) { return evaluate(points, &gradients); };
}

void Evaluator::allow_bounds_if_at(const Matrix& starts) {
  for (const auto& start : starts.colwise()) allows_bounds_ |= on_a_bound(start, *space_);
}

}  // namespace hastings
