#include "hastings/tuning/gradient_tuner.hpp"

#include "hastings/optimise/mode_search.hpp"
#include "hastings/special/quantiles.hpp"

namespace hastings {
namespace {

constexpr Index most_steps = 512;
constexpr Index most_halvings = 10;  // Beyond that, one trajectory would cost as much as a run.
constexpr Index patience = 12;       // Epochs for which tuning alone may prolong warm-up.
// While the step size is a guess, and then about where a trajectory is hopeless anyway.
constexpr double first_speed_limit = 10, speed_limit = 64;

/// A matched step of 2 radians leaves a correlation of -0.4. Any longer, and the spread of the
/// draws would mix more slowly than their mean gains.
double longest_step(const GradientSettings& settings) { return settings.matched ? 2.0 : 1.6; }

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

/// At each of the `states`, the gradient with respect to a block's unconstrained coordinates.
Matrix unconstrained_gradients(const Epoch& epoch, const Matrix& states, const Block& block,
                               const Bijector& bijector) {
  Matrix gradients;
  const Vector heights = epoch.differentiate(states, gradients);
  const Matrix x = states(block, Eigen::all);
  gradients = gradients(block, Eigen::all).eval();
  for (Index j = 0; j < x.cols(); ++j) {
    bijector.unconstrain_gradient(&x(0, j), &gradients(0, j));
    if (heights[j] == -infinity) gradients.col(j).setZero();
  }
  return (gradients.array().abs() < 1e100).select(gradients, 0.0);
}

/// A block is to fit its conditional, which may be far narrower than its draws. So it is nudged
/// with the rest held still, and the metric is fitted to how its gradient responds.
MetricFit conditional_fit(const Epoch& epoch, Matrix states, const Block& block,
                          const Bijector& bijector, const Matrix& points, const Matrix& gradients) {
  // Each point's nudge follows its way to another, shortened to about the conditional's width.
  const Vector shares = (Spreads(points).scale * Spreads(gradients).scale).max(1.0).inverse() / 2;
  Matrix nudges(points.rows(), points.cols());
  for (Index j = 0; j < points.cols(); ++j) {
    const Index other = (j + points.cols() / 3) % points.cols();
    nudges.col(j) = shares.cwiseProduct(points.col(other) - points.col(j));
    states(block, j) = bijector.constrained(points.col(j) + nudges.col(j));
  }
  return {nudges, unconstrained_gradients(epoch, states, block, bijector) - gradients};
}

Shape first_shape(const StrideOptions& options, const Peak& peak) {
  if (options.shape) return *options.shape;
  const Shape& shape = peak.ellipsoid.shape;
  const bool may_be_dense =
      options.metric == MetricKind::best || options.metric == MetricKind::dense;
  if (may_be_dense || shape.is_diagonal()) return shape;
  return Shape::diagonal(shape.conditional_deviations());
}

}  // namespace

GradientTuner::GradientTuner(const Setup& setup, const Block& block, StrideOptions options,
                             const Peak& peak)
    : options_(std::move(options)),
      block_(setup.space.listed(block)),
      settings_{first_shape(options_, peak)},
      value_cost_(setup.costs.known_value()),
      leapfrog_cost_(setup.costs.gradient * value_cost_ + 60 + 15 * double(block_.size())) {
  if (!options_.trajectories) options_.steps = 1;
  if (!options_.shape) settings_.bijector = peak.bijector;
  settings_.jittered = options_.trajectories && !options_.step_size;
  settings_.matched = settings_.jittered && peak.summit && !options_.shape;
  settings_.step_size = options_.step_size.value_or(std::pow(double(block_.size()), -0.25));
  settings_.steps = options_.steps.value_or(Index(std::clamp(1.5 / settings_.step_size, 1.0, 8.0)));
  if (!options_.steps) {
    const Vector reach = (peak.summit ? 3 : 1e4) * settings_.metric.standard_deviations();
    settings_.low = peak.ellipsoid.centre - reach;
    settings_.high = peak.ellipsoid.centre + reach;
  }
  // Chains that have not climbed may have far to fall, which takes speed.
  const bool climbed = setup.may_move && block.empty() && std::ssize(block_) <= dense_limit;
  if (climbed && !options_.shape && !options_.step_size) settings_.speed_limit = first_speed_limit;
  set_trial_lengths(setup.warms_up && needs().tunes);
}

GradientTuner GradientTuner::from_mode_search(Setup& setup, const Block& block,
                                              const StrideOptions& options) {
  if (!setup.costs.has_gradient) {
    throw std::invalid_argument(
        "kernel follows the gradient, but the target has none. Give it one, as in "
        "Target(log_density, gradient=...), or choose a kernel that needs none.");
  }
  if (!options.shape) return {setup, block, options, ModeSearch(setup, block).peaks()[0]};
  return {setup, block, options, {{}, {Vector::Zero(options.shape->dim()), *options.shape}}};
}

Needs GradientTuner::needs() const {
  const bool tunes = !(options_.step_size && options_.steps && options_.shape);
  const bool learning = !settings_.trial_lengths.empty();
  return {.tunes = tunes,
          .unsettled = tunes && learning && !settled_ && epochs_ < patience,
          .leapfrog_steps = options_.trajectories ? double(settings_.steps) : 0};
}

double GradientTuner::step_cost(double steps) const {
  return steps * (leapfrog_cost_ + 2 * settings_.metric.cost()) + settings_.metric.cost() +
         draw_cost * double(block_.size() + 1);
}

// The best rates for many dimensions are 0.574 (Roberts and Rosenthal, 1998) and 0.65 (Beskos et
// al., 2013). Trajectories aim higher, since each rejection costs a draw as well.
double GradientTuner::goal() const { return options_.trajectories ? 0.8 : 0.574; }

void GradientTuner::adapt(const Epoch& epoch, const TrajectoryStatistics& statistics,
                          const Bijector& bijector) {
  if (!epoch.warming_up) return;
  if (statistics.counts.size() > 0 && statistics.counts[0] > 0 && epoch.draws.size() > 0) {
    ++epochs_;
    settled_ = true;
    const Index dim = std::ssize(block_), width = epoch.draws.width();
    const Index most = 64 + 3 * std::min(dim, dense_limit) + epoch.steps * epoch.draws.chains() / 8;
    const Matrix states = epoch.draws.cloud(
        Space{width}.listed({}), std::min({most, 2000 + 3 * dim, 64 + 4'000'000 / width}));
    const Index trial =
        options_.steps
            ? 0
            : best_trial(statistics, settings_.bijector.unconstrained(states(block_, Eigen::all)));
    const double duration = double(settings_.trial_lengths[trial]) * settings_.step_size;
    if (!options_.step_size) tune_step(statistics, trial);
    if (!options_.steps) {
      settings_.steps =
          std::lround(std::clamp(duration / settings_.step_size, 1.0,
                                 double(std::min(most_steps, 2 * settings_.trial_lengths[trial]))));
    }
    // The last metric is one that the step size has been tried on.
    if (epoch.more_warmup) refit(epoch, states, bijector);
    if (settings_.jittered)
      settings_.step_size = std::min(settings_.step_size, longest_step(settings_));
  }
  const bool tried = epochs_ > 3 || !epoch.more_warmup;
  if (tried && (settings_.matched || settings_.speed_limit < infinity))
    settings_.speed_limit = speed_limit;
  if (tried && !options_.step_size) settings_.halvings = most_halvings;
  set_trial_lengths(epoch.more_warmup && needs().tunes);
}

Index GradientTuner::best_trial(const TrajectoryStatistics& statistics, const Matrix& cloud) {
  const Vector middle = (settings_.low + settings_.high) / 2;
  Matrix held = cloud;
  for (auto x : held.colwise()) x = x.cwiseMax(settings_.low).cwiseMin(settings_.high) - middle;
  const Eigen::ArrayXd variances = variances_of(held), of_squares = variances_of(held.cwiseAbs2());
  Index best = 0;
  double highest = 0;
  for (Index trial = 0; trial < statistics.counts.size() && statistics.counts[trial] > 0; ++trial) {
    const double count = statistics.counts[trial], noise = 1 / count + 0.8 / double(cloud.cols());
    // A trajectory that ends opposite its start does much for the mean and nothing for the tails.
    const double yield =
        std::min(least_yield(statistics.squares.col(trial) / count, variances, 2.5 * noise),
                 2 * least_yield(statistics.swings.col(trial) / count, of_squares, 6 * noise));
    const double efficiency = yield / step_cost(double(settings_.trial_lengths[trial]));
    // One lag hides slow directions that no coordinate is close to, so near ties go to the longer.
    const double score = efficiency * std::pow(double(settings_.trial_lengths[trial]), 0.15);
    if (score > highest) highest = score, best = trial;
  }
  if (best + 1 == statistics.counts.size() && settings_.trial_lengths[best] < most_steps)
    settled_ = false;
  return best;
}

// The error of a smooth trajectory stops growing after a few steps, while the chance of meeting an
// edge or a cliff does not, and shorter steps would not lower it. So the rate is taken early on.
void GradientTuner::tune_step(const TrajectoryStatistics& statistics, Index trial) {
  const double enough = 2 + 1.5 * std::pow(double(block_.size()), 0.25);
  const bool rough = statistics.accepted[trial] < 0.4 * statistics.counts[trial];
  while (trial > 0 && double(settings_.trial_lengths[trial]) > (rough ? 1 : enough)) --trial;
  const double count = statistics.counts[trial], rate = statistics.accepted[trial] / count;
  // The rate is about 2 Phi(-c h^2) for a trajectory, and 2 Phi(-c h^3) for one step.
  const double excess = special::normal_quantile(goal() / 2) /
                        special::normal_quantile(std::clamp(rate, 1e-3, 0.999) / 2);
  double factor = std::min({std::pow(excess, 0.4 * count / (count + 8)), 0.1 + 5 * rate, 2.5});
  if (rate > 0.99 && !settings_.jittered) factor = 4;
  const bool at_limit = settings_.jittered && settings_.step_size >= longest_step(settings_);
  if (factor < 0.8 || (factor > 1.25 && !at_limit)) settled_ = false;
  settings_.step_size = std::clamp(settings_.step_size * factor, 1e-100, 1e100);
}

void GradientTuner::refit(const Epoch& epoch, const Matrix& states, const Bijector& new_bijector) {
  const Bijector& bijector = options_.shape ? settings_.bijector : new_bijector;
  const Matrix x = states(block_, Eigen::all), points = bijector.unconstrained(x);
  Index moves = 0;
  for (Index j = 1; j < x.cols(); ++j) moves += x.col(j) != x.col(j - 1);
  if (moves < std::min(epoch.draws.chains() + 8, x.cols() / 2) || x.cols() < 8 ||
      !points.allFinite() || points.cwiseAbs().maxCoeff() > 1e100) {
    return;
  }
  const auto hold_within = [&](const Spreads& spreads) {
    if (options_.steps) return;
    settings_.low = spreads.centre - 3 * spreads.scale;
    settings_.high = spreads.centre + 3 * spreads.scale;
  };
  if (options_.shape) return hold_within(Spreads(points));

  const Matrix gradients = unconstrained_gradients(epoch, states, block_, bijector);
  const bool whole = x.rows() == states.rows();
  const MetricFit fit = whole ? MetricFit(points, gradients)
                              : conditional_fit(epoch, states, block_, bijector, points, gradients);
  std::optional<Metric> present;
  if (bijector.bounds == settings_.bijector.bounds) present = settings_.metric;
  settings_.metric = fit.choose(options_.metric, present, leapfrog_cost_);
  if (!present || fit.mismatch(*present) > 1.15 * fit.mismatch(settings_.metric)) settled_ = false;
  settings_.bijector = bijector;
  hold_within(whole ? fit.spreads() : Spreads(points));
  // Falling from far out, an ordinary step loses energy and is accepted. A matched one may not be.
  const Matrix forces = settings_.metric.whiten_gradients(gradients.rightCols(x.cols() / 4));
  settings_.matched = settings_.jittered && forces.array().square().mean() < 2.5;
}

void GradientTuner::set_trial_lengths(bool learning) {
  std::vector<Index>& trial_lengths = settings_.trial_lengths;
  trial_lengths.clear();
  if (!learning) return;
  if (options_.steps) return trial_lengths.push_back(settings_.steps);
  const Index reach = std::min(2 * settings_.steps, most_steps);
  for (Index trial = 1; trial < reach; trial += 1 + trial / 5) trial_lengths.push_back(trial);
  trial_lengths.push_back(reach);
}

}  // namespace hastings
