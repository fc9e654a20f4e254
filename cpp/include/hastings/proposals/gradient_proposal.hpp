#pragma once
#include "hastings/linear/column_products.hpp"
#include "hastings/proposals/gradient_settings.hpp"
#include "hastings/proposals/proposal.hpp"

namespace hastings {

/// Evaluated candidates, set aside while others are tried.
struct Candidates {
  Points points, gradients;
  std::vector<Real> log_density;
};

/// The base of proposals that follow the gradient. They evaluate the target on their way, so
/// `propose(section, log_factors)` takes a whole batch and leaves its candidates evaluated.
///
/// They work in coordinates that are first transformed and then whitened by the metric. There, the
/// "height" is the log density with its Jacobian, and the "force" is its gradient.
class GradientProposal {
 public:
  explicit GradientProposal(GradientSettings settings)
      : settings_(std::move(settings)), statistics_(settings_) {}

  const GradientSettings& settings() const { return settings_; }
  void install(const GradientSettings& settings) {
    statistics_ = TrajectoryStatistics(settings_ = settings);
  }

  void absorb(const GradientProposal& other) { statistics_.absorb(other.statistics_); }

  void close(bool warming_up) {
    latest_ = std::exchange(statistics_, TrajectoryStatistics(settings_));
    overall_.add(latest_.divergences);
    if (warming_up) overall_ = {};
  }

  const TrajectoryStatistics& latest() const { return latest_; }  ///< Over the last epoch.
  const Divergences& divergences() const { return overall_; }     ///< Since warm-up ended.

  void persist(Archive& archive) { archive(settings_, statistics_, latest_, overall_); }

 protected:
  void make_room(Index packs) {
    for (Points* points : {&position_, &origin_, &force_, &motion_})
      points->reshape(settings_.metric.dim(), packs);
    jacobian_.resize(packs);
    start_.resize(packs);
    work_.resize(settings_.metric.dim());
    along_.resize(settings_.metric.rank());
  }

  /// Takes up the current state, and returns its height.
  template <class Section>
  Real depart(Section& section, Index pack) {
    const ConstCoordinates x = section.current(pack);
    std::ranges::copy(x, position_[pack].begin());
    jacobian_[pack] = settings_.bijector.unconstrain(position_[pack].data());
    section.wanted(pack) = section.wanted(pack) & (jacobian_[pack] > -infinity);
    if (settings_.low.size() > 0) std::ranges::copy(position_[pack], origin_[pack].begin());
    section.read_current_gradient(pack, work_);
    find_force(x, force_[pack]);
    return section.current_log_density(pack) + jacobian_[pack];
  }

  /// Takes up the candidate as a new start, and returns its height.
  template <class Section>
  Real turn_back(Section& section, Index pack) {
    std::ranges::copy(section.candidate(pack), position_[pack].begin());
    jacobian_[pack] = settings_.bijector.unconstrain(position_[pack].data());
    return arrive(section, pack);
  }

  /// Moves the candidate on by `size` times the motion.
  template <class Section>
  void shift(Section& section, Index pack, Real size) {
    const Metric& metric = settings_.metric;
    const Coordinates u = position_[pack], y = section.candidate(pack), motion = motion_[pack];
    const double* scales = metric.shape().pivots().data();
    if (metric.shape().is_diagonal() && metric.rank() == 0) {
      for (size_t i = 0; i < u.size(); ++i) y[i] = u[i] += size * scales[i] * motion[i];
    } else {
      for (size_t i = 0; i < u.size(); ++i) work_[i] = size * motion[i];
      stretch(work_);
      if (metric.shape().is_diagonal()) {
        for (size_t i = 0; i < u.size(); ++i) u[i] += scales[i] * work_[i];
      } else {
        add_transposed_product(metric.upper(), work_, u, Filled::upper);
      }
      std::ranges::copy(u, y.begin());
    }
    jacobian_[pack] = settings_.bijector.constrain(y.data());
    section.wanted(pack) = section.wanted(pack) & (abs(jacobian_[pack]) < infinity);
  }

  /// Takes up the evaluated candidate, and returns its height.
  template <class Section>
  Real arrive(Section& section, Index pack) {
    section.read_candidate_gradient(pack, work_);
    find_force(section.candidate(pack), force_[pack]);
    return section.candidate_log_density(pack) + jacobian_[pack];
  }

  /// The log Hastings factor that gives the candidate this log ratio.
  template <class Section>
  static Real factor_for(Section& section, Index pack, Real log_ratio) {
    const Real rise = section.candidate_log_density(pack) - section.current_log_density(pack);
    return select(section.wanted(pack), log_ratio - rise, Real(-infinity));
  }

  /// Records what would come of stopping here. `alive` trajectories have not been abandoned.
  void record_trial(Index trial, Index pack, Real log_ratio, Mask alive) {
    const Real alpha = only(alive, metropolis_rate(log_ratio));
    statistics_.accepted[trial] += reduce_add(alpha);
    for (Index i = 0; i < settings_.low.size(); ++i) {
      const double low = settings_.low[i], high = settings_.high[i];
      const Real from = clip(origin_[pack][i], Real(low), Real(high));
      const Real to = clip(position_[pack][i], Real(low), Real(high));
      const Real jump = alpha * square(to - from);
      statistics_.squares(i, trial) += reduce_add(only(alive, jump));
      statistics_.swings(i, trial) +=
          reduce_add(only(alive, jump * square(to + from - (low + high))));
    }
  }

  GradientSettings settings_;
  TrajectoryStatistics statistics_;
  Points force_, motion_;
  std::vector<Real> start_;  ///< For each pack, what the log ratio is measured from.

 private:
  /// Any force that depends on the position alone gives a valid proposal, so zero can stand in
  /// for a derivative that does not exist.
  void find_force(ConstCoordinates x, Coordinates force) {
    const auto usable = [](Real slope) { return only(abs(slope) < 1e100, slope); };
    const Shape& shape = settings_.metric.shape();
    settings_.bijector.unconstrain_gradient(x.data(), work_.data());
    if (shape.is_diagonal()) {
      const double* scales = shape.pivots().data();
      for (size_t i = 0; i < x.size(); ++i) force[i] = usable(scales[i] * work_[i]);
    } else {
      for (size_t i = 0; i < x.size(); ++i) work_[i] = usable(work_[i]), force[i] = 0.0;
      add_transposed_product(shape.lower(), work_, force, Filled::lower);
    }
    stretch(force);
  }

  void stretch(Coordinates z) {
    const Metric& metric = settings_.metric;
    if (metric.rank() == 0) return;
    std::ranges::fill(along_, Real(0.0));
    add_transposed_product(metric.columns(), z, along_);
    for (Index k = 0; k < metric.rank(); ++k) along_[k] *= metric.excess()[k];
    add_transposed_product(metric.rows(), along_, z);
  }

  Points position_, origin_;
  std::vector<Real> jacobian_, work_, along_;
  TrajectoryStatistics latest_;
  Divergences overall_;
};

}  // namespace hastings
