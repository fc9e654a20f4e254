#pragma once
#include "hastings/diagnostics/draws.hpp"
#include "hastings/kernels/chains.hpp"

namespace hastings {

/// Turns the reports of one batch's steps into a `Statistic` of each kind for each draw.
class DrawStatistics {
 public:
  explicit DrawStatistics(std::uint64_t seed) : seed_(seed ^ own_streams) {}

  /// Before any steps, since adaptation replaces the kernel that the declarations refer to.
  template <class K>
  void attach(K& kernel, const Chains<>& chains) {
    declared_.acceptance = false;
    declared_.dynamics.clear();
    kernel.declare(declared_);
    if (declared_.acceptance) accepted_.resize(chains.packs(), Real(0.0));
    for (Index pack = std::ssize(random_); has_dynamics() && pack < chains.packs(); ++pack)
      random_.emplace_back(seed_, chains.first + pack * lanes);
  }

  void make_room(Draws& draws) const {
    if (declared_.acceptance) draws.hold(Statistic::acceptance_rate);
    if (has_dynamics()) draws.hold(Statistic::diverging), draws.hold(Statistic::energy);
  }

  /// The next draw will speak of no earlier step.
  void begin_draw(Chains<>& chains) {
    steps_ = 0;
    std::ranges::fill(accepted_, Real(0.0));
    std::ranges::fill(chains.reports, StepReport());
  }

  /// Every step weighs the same, so that draws can be merged. One with no proposal, such as a Gibbs
  /// update, counts as accepted.
  void end_step(Chains<>& chains) {
    if (!declared_.acceptance) return;
    ++steps_;
    for (size_t pack = 0; pack < accepted_.size(); ++pack) {
      StepReport& report = chains.reports[pack];
      accepted_[pack] +=
          select(report.proposals > 0.0, report.accepted / report.proposals, Real(1));
      report.accepted = report.proposals = 0.0;
    }
  }

  /// The chains' log densities must be fresh. Inherited draws may hold what is not declared.
  void store(Chains<>& chains, const Draws& draws, Index row) {
    if (std::ranges::none_of(all_statistics, [&](Statistic kind) { return draws.holds(kind); }))
      return;
    for (Index pack = 0; pack < chains.packs(); ++pack) {
      for (const Statistic kind : all_statistics) {
        if (!draws.holds(kind)) continue;
        const Real values = take(kind, chains, pack);
        for (Index j = pack * lanes; j < std::min(chains.count, (pack + 1) * lanes); ++j)
          draws.statistic(kind, chains.first + j, row) = lane_of(values, j % lanes);
      }
    }
    begin_draw(chains);
  }

  void persist(Archive& archive) { archive(seed_, random_, accepted_, steps_); }

 private:
  /// Any pattern would do. Momenta come from streams apart from the chains', so no draw changes.
  static constexpr std::uint64_t own_streams = 0x5555555555555555;

  bool has_dynamics() const { return !declared_.dynamics.empty(); }

  Real take(Statistic kind, const Chains<>& chains, Index pack) {
    if (kind == Statistic::acceptance_rate)
      return declared_.acceptance ? accepted_[pack] / double(steps_) : Real(unrecorded(kind));
    if (!has_dynamics()) return unrecorded(kind);
    if (kind == Statistic::diverging) return only(chains.reports[pack].diverged, 1.0);
    const Real log_density = chains.log_density[pack];
    Real energy = -log_density;
    for (const Dynamics& part : declared_.dynamics)
      energy += part.excess_energy(pack, chains.points[pack], log_density, random_[pack]);
    return energy;
  }

  Declared declared_;
  std::uint64_t seed_;
  std::vector<Random> random_;
  std::vector<Real> accepted_;  ///< Summed over the steps since the last draw.
  Index steps_ = 0;
};

}  // namespace hastings
