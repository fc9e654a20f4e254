#pragma once
#include "hastings/proposals/gradient_proposal.hpp"

namespace hastings {

/// The end of a leapfrog trajectory from a fresh momentum (Duane, Kennedy, Pendleton and Roweth,
/// 1987). All chains take the same number of steps, so lanes stay together.
///
/// A step of size h kicks by h / 2, drifts by h and kicks again. A `matched` step kicks by
/// tan(h / 2) and drifts by sin(h). It is as reversible, and on a Gaussian that fits the metric it
/// is an exact rotation, so near one it can be far longer.
class Hamiltonian : public GradientProposal {
 public:
  using GradientProposal::GradientProposal;

  template <class Section>
  void propose(Section& section, std::span<Real> log_factors) {
    const Index packs = section.packs();
    const std::vector<Index>& trial_lengths = settings_.trial_lengths;
    probing_ = !probing_ && !trial_lengths.empty();
    const Index steps = probing_ ? trial_lengths.back() : settings_.steps;
    make_room(packs);
    flights_.resize(packs);
    Index launched = 0;
    for (Index pack = 0; pack < packs; ++pack) {
      launched += count_lanes(section.wanted(pack));
      if (any(section.wanted(pack))) launch(section, pack);
    }
    statistics_.divergences.trajectories += double(launched);
    statistics_.counts.head(std::ranges::upper_bound(trial_lengths, steps) - trial_lengths.begin())
        .array() += double(launched);

    for (Index step = 1, trial = 0; step <= steps && section.any_wanted(); ++step) {
      for (Index pack = 0; pack < packs; ++pack) {
        if (none(section.wanted(pack))) continue;
        const Mask racing = section.wanted(pack) & (flights_[pack].speed > settings_.speed_limit);
        if (step == 1) statistics_.divergences.count += double(count_lanes(racing));
        section.wanted(pack) = section.wanted(pack) ^ racing;
        shift(section, pack, flights_[pack].drift);
      }
      section.differentiate();
      const bool at_trial = trial < std::ssize(trial_lengths) && trial_lengths[trial] == step;
      for (Index pack = 0; pack < packs; ++pack) {
        if (none(section.wanted(pack))) continue;
        log_factors[pack] = land(section, pack);
        if (at_trial) record_trial(trial, pack, log_factors[pack], section.wanted(pack));
      }
      trial += at_trial;
    }
    for (Index pack = 0; pack < packs; ++pack) {
      log_factors[pack] = factor_for(section, pack, log_factors[pack]);
    }
  }

  void describe(PlanEntry& entry) const {
    entry.kernel = "Hamiltonian";
    entry.set("steps", double(settings_.steps));
    describe_settings(settings_, divergences(), entry);
  }

  void persist(Archive& archive) {
    GradientProposal::persist(archive);
    archive(probing_);
  }

 private:
  /// A trajectory whose energy has risen by this much would never be accepted.
  static constexpr double hopeless = 1000;

  struct Flight {
    Real kick, drift, first_kinetic, speed;
  };

  /// Most steps are within a quarter of the nominal size, which breaks up periodic orbits. A few
  /// are far shorter, which lets a chain into and out of places that are too narrow for the rest.
  static Real jitter(Real u) {
    constexpr double rare = 0.04;
    return select(u < rare, 0.75 * square(u * (1 / rare)), 0.75 + (u - rare) * (0.5 / (1 - rare)));
  }

  /// Draws the momentum and gives it the first kick.
  template <class Section>
  void launch(Section& section, Index pack) {
    Random& random = section.pack(pack).random;
    const Real size =
        settings_.step_size * (settings_.jittered ? jitter(random.uniform()) : Real(1.0));
    const Real kick = settings_.matched ? tan(0.5 * size) : 0.5 * size;
    const Real height = depart(section, pack);
    const Coordinates momentum = motion_[pack], force = force_[pack];
    Real sum(0.0), speed(0.0);
    for (size_t i = 0; i < momentum.size(); ++i) {
      const Real fresh = random.normal();
      sum += fresh * fresh;
      momentum[i] = fresh + kick * force[i];
      speed = max(speed, abs(momentum[i]));
    }
    flights_[pack] = {kick, settings_.matched ? 2.0 * kick / (1.0 + kick * kick) : size, 0.5 * sum,
                      speed};
    start_[pack] = height - 0.5 * sum;
  }

  /// Ends one step and begins the next. Returns the log ratio of stopping here.
  template <class Section>
  Real land(Section& section, Index pack) {
    const Real kick = flights_[pack].kick, first_kinetic = flights_[pack].first_kinetic;
    const Real height = arrive(section, pack);
    const Coordinates momentum = motion_[pack], force = force_[pack];
    Real sum(0.0), speed(0.0);
    for (size_t i = 0; i < momentum.size(); ++i) {
      const Real ending = momentum[i] + kick * force[i];
      sum += ending * ending;
      momentum[i] = ending + kick * force[i];
      speed = max(speed, abs(momentum[i]));
    }
    flights_[pack].speed = speed;
    const Real log_ratio = height - 0.5 * sum - start_[pack];
    const Mask lost = section.wanted(pack) & !(log_ratio > -hopeless);
    if (any(lost)) [[unlikely]] {
      // Instability throws the momentum and the position. A cliff in the density leaves the
      // momentum alone, and the steep rim of a support costs little height.
      const Mask fallen = (height > -infinity) & (height < start_[pack] + first_kinetic - 25.0);
      const Mask thrown = lost & fallen & !(0.5 * sum < first_kinetic + hopeless / 2);
      statistics_.divergences.count += double(count_lanes(thrown));
      statistics_.outside += double(count_lanes(lost ^ thrown));
      section.wanted(pack) = section.wanted(pack) ^ lost;
    }
    return log_ratio;
  }

  std::vector<Flight> flights_;
  bool probing_ = false;
};

/// y = x + (h^2 / 2) S S' gradient + h S z, with z standard normal (Roberts and Tweedie, 1996).
/// That is one leapfrog step, so `steps` must be 1.
struct Langevin : Hamiltonian {
  using Hamiltonian::Hamiltonian;

  void describe(PlanEntry& entry) const {
    entry.kernel = "Langevin";
    describe_settings(settings_, divergences(), entry);
  }
};

}  // namespace hastings
