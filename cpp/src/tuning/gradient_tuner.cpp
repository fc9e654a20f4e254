#include "hastings/tuning/gradient_tuner.hpp"

#include "hastings/optimise/survey.hpp"
#include "hastings/special/quantiles.hpp"

namespace hastings {
namespace {

constexpr Index most_steps = 512, most_caution = 4, most_retunes = 3;
constexpr Index patience = 12;  // Epochs for which tuning alone may prolong warm-up.
// While the step size is a guess, and then about where a trajectory is hopeless anyway.
constexpr double first_speed_limit = 10, speed_limit = 64;
constexpr double unknown_cost = 1e5;  // About that of a call to an interpreter.

/// A matched step of 2 radians leaves a correlation of -0.4. Any longer, and the spread of the
/// draws would mix more slowly than their mean gains.
double longest_step(const Stride& stride) { return stride.matched ? 2.0 : 1.6; }

Eigen::ArrayXd variances_of(const Matrix& points) {
  return mean_of((points.colwise() - mean_of(points)).cwiseAbs2());
}

/// The effective draws that a step gives of the slowest quantities, if they are autoregressions
/// with these mean squared jumps. The minimum is a soft one, raised by as much as a relative
/// sampling variance of `noise` lowers it.
double least_yield(const Vector& squares, const Eigen::ArrayXd& variances, double noise) {
  const Eigen::ArrayXd falls = (squares.array() / (2 * variances + 1e-300)).max(1e-12).min(1.9);
  const double softest = std::pow(falls.inverse().square().square().square().mean(), -0.125);
  const double fall = std::min(falls.mean(), softest * std::exp(4 * noise));
  return fall / (2 - fall);
}

/// At each of the `states`, the gradient with respect to a block's opened coordinates.
Matrix opened_gradients(const Epoch& epoch, const Matrix& states, const Block& block,
                        const Warp& warp) {
  Matrix gradients;
  const Vector heights = epoch.differentiate(states, gradients);
  const Matrix x = states(block, Eigen::all);
  gradients = gradients(block, Eigen::all).eval();
  for (Index j = 0; j < x.cols(); ++j) {
    warp.open_gradient(&x(0, j), &gradients(0, j));
    if (heights[j] == -infinity) gradients.col(j).setZero();
  }
  return (gradients.array().abs() < 1e100).select(gradients, 0.0);
}

/// A block is to fit its conditional, which may be far narrower than its draws. So it is nudged
/// with the rest held still, and the metric is fitted to how its gradient responds.
MetricFit conditional_fit(const Epoch& epoch, Matrix states, const Block& block, const Warp& warp,
                          const Matrix& points, const Matrix& gradients) {
  // Each point's nudge follows its way to another, shortened to about the conditional's width.
  const Vector shares = (Spreads(points).scale * Spreads(gradients).scale).max(1.0).inverse() / 2;
  Matrix nudges(points.rows(), points.cols());
  for (Index j = 0; j < points.cols(); ++j) {
    const Index other = (j + points.cols() / 3) % points.cols();
    nudges.col(j) = shares.cwiseProduct(points.col(other) - points.col(j));
    states(block, j) = warp.closed(points.col(j) + nudges.col(j));
  }
  return {nudges, opened_gradients(epoch, states, block, warp) - gradients};
}

Shape first_shape(const StrideOptions& options, const Peak& peak) {
  if (options.shape) return *options.shape;
  const Shape& shape = peak.ellipsoid.shape;
  const bool may_be_dense =
      options.metric == MetricKind::best || options.metric == MetricKind::dense;
  if (may_be_dense || shape.is_diagonal()) return shape;
  return Shape::diagonal(shape.inverse().dense().colwise().norm().cwiseInverse());
}

}  // namespace

StrideTuner::StrideTuner(const Setup& setup, const Block& block, StrideOptions options,
                         const Peak& peak)
    : options_(std::move(options)),
      block_(setup.space.listed(block)),
      stride_{first_shape(options_, peak)},
      value_cost_(setup.costs.value < infinity ? setup.costs.value : unknown_cost),
      leap_cost_(setup.costs.gradient * value_cost_ + 60 + 15 * double(block_.size())) {
  if (!options_.trajectories) options_.steps = 1;
  if (!options_.shape) stride_.warp = peak.warp;
  stride_.jittered = options_.trajectories && !options_.step_size;
  stride_.matched = stride_.jittered && peak.summit && !options_.shape;
  stride_.step_size = options_.step_size.value_or(std::pow(double(block_.size()), -0.25));
  stride_.steps = options_.steps.value_or(Index(std::clamp(1.5 / stride_.step_size, 1.0, 8.0)));
  if (!options_.steps) {
    const Vector reach = (peak.summit ? 3 : 1e4) * stride_.metric.standard_deviations();
    stride_.low = peak.ellipsoid.centre - reach;
    stride_.high = peak.ellipsoid.centre + reach;
  }
  // Chains that have not climbed may have far to fall, which takes speed.
  const bool climbed = setup.may_move && block.empty() && std::ssize(block_) <= dense_limit;
  if (climbed && !options_.shape && !options_.step_size) stride_.speed_limit = first_speed_limit;
  set_marks(setup.warms_up && needs().tunes);
}

StrideTuner StrideTuner::from_survey(Setup& setup, const Block& block,
                                     const StrideOptions& options) {
  if (!setup.costs.has_gradient) {
    throw std::invalid_argument(
        "kernel follows the gradient, but the target has none. Give it one, as in "
        "Target(log_density, gradient=...), or choose a kernel that needs none.");
  }
  if (!options.shape) return {setup, block, options, Survey(setup, block).peaks()[0]};
  return {setup, block, options, {{}, {Vector::Zero(options.shape->dim()), *options.shape}}};
}

Needs StrideTuner::needs() const {
  const bool tunes = !(options_.step_size && options_.steps && options_.shape);
  const bool learning = !stride_.marks.empty();
  return {.tunes = tunes,
          .unsettled = tunes && (alarmed_ || (learning && !settled_ && epochs_ < patience)),
          .leaps = options_.trajectories ? double(stride_.steps) : 0};
}

double StrideTuner::step_cost(Index steps) const {
  return double(steps) * (leap_cost_ + 2 * stride_.metric.cost()) + stride_.metric.cost() +
         draw_cost * double(block_.size() + 1);
}

// The best rates for many dimensions are 0.574 (Roberts and Rosenthal, 1998) and 0.65 (Beskos et
// al., 2013). Trajectories aim higher, since each rejection costs a draw as well.
double StrideTuner::goal() const {
  return 1 - (options_.trajectories ? 0.2 : 0.426) / std::pow(2, double(caution_));
}

void StrideTuner::adapt(const Epoch& epoch, const Logbook& log, const Divergences& divergences,
                        const Warp& warp) {
  if (!epoch.warming_up) {
    alarmed_ = divergences.matter() && !options_.step_size && retunes_ < most_retunes;
    return;
  }
  if (std::exchange(alarmed_, false)) {
    ++retunes_;
    caution_ = std::min(caution_ + 1, most_caution);
    calm_epochs_ = 0;
    stride_.step_size *= 0.7;
  }
  if (log.counts.size() > 0 && log.counts[0] > 0 && epoch.draws.size() > 0) {
    ++epochs_;
    settled_ = true;
    const Index dim = std::ssize(block_), width = epoch.draws.width();
    const Index most = 64 + 3 * std::min(dim, dense_limit) + epoch.steps * epoch.draws.chains() / 8;
    const Matrix states = epoch.draws.cloud(
        Space{width}.listed({}), std::min({most, 2000 + 3 * dim, 64 + 4'000'000 / width}));
    const Index mark =
        options_.steps ? 0 : best_mark(log, stride_.warp.opened(states(block_, Eigen::all)));
    const double duration = double(stride_.marks[mark]) * stride_.step_size;
    if (!options_.step_size) tune_step(log, mark);
    if (!options_.steps) {
      stride_.steps =
          std::lround(std::clamp(duration / stride_.step_size, 1.0,
                                 double(std::min(most_steps, 2 * stride_.marks[mark]))));
    }
    // The last metric is one that the step size has been tried on.
    if (epoch.more_warmup) refit(epoch, states, warp);
    if (stride_.jittered) stride_.step_size = std::min(stride_.step_size, longest_step(stride_));
  }
  const bool tried = epochs_ > 3 || !epoch.more_warmup;
  if (tried && (stride_.matched || stride_.speed_limit < infinity))
    stride_.speed_limit = speed_limit;
  set_marks(epoch.more_warmup && needs().tunes);
}

Index StrideTuner::best_mark(const Logbook& log, const Matrix& cloud) {
  const Vector middle = (stride_.low + stride_.high) / 2;
  Matrix held = cloud;
  for (auto x : held.colwise()) x = x.cwiseMax(stride_.low).cwiseMin(stride_.high) - middle;
  const Eigen::ArrayXd variances = variances_of(held), of_squares = variances_of(held.cwiseAbs2());
  Index best = 0;
  double highest = 0;
  efficiency_ = 0;
  for (Index mark = 0; mark < log.counts.size() && log.counts[mark] > 0; ++mark) {
    const double count = log.counts[mark], noise = 1 / count + 0.8 / double(cloud.cols());
    // A trajectory that ends opposite its start does much for the mean and nothing for the tails.
    const double yield =
        std::min(least_yield(log.squares.col(mark) / count, variances, 2.5 * noise),
                 2 * least_yield(log.swings.col(mark) / count, of_squares, 6 * noise));
    const double efficiency = yield / step_cost(stride_.marks[mark]);
    // One lag hides slow directions that no coordinate is close to, so near ties go to the longer.
    const double score = efficiency * std::pow(double(stride_.marks[mark]), 0.15);
    if (score > highest) highest = score, efficiency_ = efficiency, best = mark;
  }
  if (best + 1 == log.counts.size() && stride_.marks[best] < most_steps) settled_ = false;
  return best;
}

// The error of a smooth trajectory stops growing after a few steps, while the chance of meeting an
// edge or a cliff does not, and shorter steps would not lower it. So the rate is taken early on.
void StrideTuner::tune_step(const Logbook& log, Index mark) {
  const double enough = 2 + 1.5 * std::pow(double(block_.size()), 0.25);
  const bool rough = log.accepted[mark] < 0.4 * log.counts[mark];
  while (mark > 0 && double(stride_.marks[mark]) > (rough ? 1 : enough)) --mark;
  const double count = log.counts[mark], rate = log.accepted[mark] / count;
  // The rate is about 2 Phi(-c h^2) for a trajectory, and 2 Phi(-c h^3) for one step.
  const double excess = special::normal_quantile(goal() / 2) /
                        special::normal_quantile(std::clamp(rate, 1e-3, 0.999) / 2);
  double factor = std::min({std::pow(excess, 0.4 * count / (count + 8)), 0.1 + 5 * rate, 2.5});
  if (rate > 0.99 && !stride_.jittered) factor = 4;
  const bool at_limit = stride_.jittered && stride_.step_size >= longest_step(stride_);
  if (factor < 0.8 || (factor > 1.25 && !at_limit)) settled_ = false;

  const bool diverged = log.divergences.matter();
  calm_epochs_ = diverged ? 0 : calm_epochs_ + 1;
  if (diverged && epochs_ > 3 && rate > goal() - 0.08 && caution_ < most_caution) {
    ++caution_;
    factor = std::min(factor, 1.0) * 0.8;
    settled_ = false;
  }
  stride_.step_size = std::clamp(stride_.step_size * factor, 1e-100, 1e100);
}

void StrideTuner::refit(const Epoch& epoch, const Matrix& states, const Warp& new_warp) {
  const Warp& warp = options_.shape ? stride_.warp : new_warp;
  const Matrix x = states(block_, Eigen::all), points = warp.opened(x);
  Index moves = 0;
  for (Index j = 1; j < x.cols(); ++j) moves += x.col(j) != x.col(j - 1);
  if (moves < std::min(epoch.draws.chains() + 8, x.cols() / 2) || x.cols() < 8 ||
      !points.allFinite() || points.cwiseAbs().maxCoeff() > 1e100) {
    return;
  }
  const auto hold_within = [&](const Spreads& spreads) {
    if (options_.steps) return;
    stride_.low = spreads.centre - 3 * spreads.scale;
    stride_.high = spreads.centre + 3 * spreads.scale;
  };
  if (options_.shape) return hold_within(Spreads(points));

  const Matrix gradients = opened_gradients(epoch, states, block_, warp);
  const bool whole = x.rows() == states.rows();
  const MetricFit fit = whole ? MetricFit(points, gradients)
                              : conditional_fit(epoch, states, block_, warp, points, gradients);
  std::optional<Metric> present;
  if (warp.edges == stride_.warp.edges) present = stride_.metric;
  stride_.metric = fit.choose(options_.metric, present, leap_cost_);
  if (!present || fit.mismatch(*present) > 1.15 * fit.mismatch(stride_.metric)) settled_ = false;
  stride_.warp = warp;
  hold_within(whole ? fit.spreads() : Spreads(points));
  // Falling from far out, an ordinary step loses energy and is accepted. A matched one may not be.
  const Matrix forces = stride_.metric.whiten_gradients(gradients.rightCols(x.cols() / 4));
  stride_.matched = stride_.jittered && forces.array().square().mean() < 2.5;
}

void StrideTuner::set_marks(bool learning) {
  std::vector<Index>& marks = stride_.marks;
  marks.clear();
  if (!learning) return;
  if (options_.steps) return marks.push_back(stride_.steps);
  const Index reach = std::min(2 * stride_.steps, most_steps);
  for (Index mark = 1; mark < reach; mark += 1 + mark / 5) marks.push_back(mark);
  marks.push_back(reach);
}

}  // namespace hastings
