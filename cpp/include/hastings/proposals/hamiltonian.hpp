#pragma once
#include "hastings/proposals/gradient_proposal.hpp"

namespace hastings {

/// The end of a leapfrog trajectory from a fresh momentum (Duane, Kennedy, Pendleton and Roweth,
/// 1987). All chains take the same number of steps, so lanes stay together.
///
/// A step of size h kicks by h / 2, drifts by h and kicks again. A `matched` step kicks by
/// tan(h / 2) and drifts by sin(h). It is as reversible, and on a Gaussian that fits the metric it
/// is an exact rotation, so near one it can be far longer.
///
/// With `halvings`, an unstable trajectory is flown again in twice as many steps of half the size,
/// until it is stable. For balance, it stands only if the way back would have been halved just as
/// often (as in Bou-Rabee, Carpenter, Kleppe and Liu, 2025).
class Hamiltonian : public GradientProposal {
 public:
  using GradientProposal::GradientProposal;

  template <class Section>
  void propose(Section& section, std::span<Real> log_factors) {
    const std::vector<Index>& trial_lengths = settings_.trial_lengths;
    const Index factor = std::exchange(factor_, 1);
    measuring_ = factor == 1 && !trial_lengths.empty();
    if (measuring_) probing_ = !probing_;
    steps_ = measuring_ && probing_ ? trial_lengths.back() : factor * settings_.steps;
    make_room(section.packs());
    momentum_.reshape(settings_.metric.dim(), section.packs());
    flights_.resize(section.packs());
    launched_ = rounds_ = 0;
    for (Index pack = 0; pack < section.packs(); ++pack) launch(section, pack);
    statistics_.divergences.trajectories += double(launched_);
    if (measuring_) {
      const Index tried = std::ranges::upper_bound(trial_lengths, steps_) - trial_lengths.begin();
      statistics_.counts.head(tried).array() += double(launched_);
    }
    fly(section, 0);
    for (Index pack = 0; pack < section.packs(); ++pack)
      log_factors[pack] = flights_[pack].log_ratio;
    for (Index pack = 0; pack < section.packs(); ++pack)
      flights_[pack].first_energy = flights_[pack].first_kinetic - start_[pack];
    if (any_unstable()) refine(section, log_factors);
    for (Index pack = 0; pack < section.packs(); ++pack)
      log_factors[pack] = factor_for(section, pack, log_factors[pack]);
  }

  /// Of the last proposal, in the lanes that made one.
  Real first_energy(Index pack) const { return flights_[pack].first_energy; }
  Mask diverged(Index pack) const { return flights_[pack].diverged; }

  /// Makes the next trajectory this many times as long.
  void prolong_next(Index factor) { factor_ = factor; }

  /// By all chains in the last proposal, since each waits for the slowest.
  Index gradients_awaited() const { return launched_ * rounds_; }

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
  /// Steps are within this share of the nominal size, which breaks up periodic orbits.
  static constexpr double jitter = 0.25;
  /// A step that changes the energy by more is unstable. A well tuned one hardly ever does.
  static constexpr double tolerance = 3;
  /// A jump in the density changes the energy but not the momentum, and no shorter step would help.
  /// So a step is unstable only if it changes the kinetic energy by this much too.
  static constexpr double least_jolt = 1;

  struct Flight {
    Real size, halvings;
    Real kick, drift, speed;
    Real first_kinetic, kinetic, log_ratio;
    Mask unstable, arrived;
    Real first_energy;
    Mask diverged;
  };

  void note_divergences(Flight& flight, Mask diverged) {
    statistics_.divergences.count += double(count_lanes(diverged));
    flight.diverged = flight.diverged | diverged;
  }

  bool any_unstable() const {
    return std::ranges::any_of(flights_, [](const Flight& flight) { return any(flight.unstable); });
  }

  template <class Section>
  void launch(Section& section, Index pack) {
    if (none(section.wanted(pack))) return;
    launched_ += count_lanes(section.wanted(pack));
    flights_[pack].diverged = Mask(false);
    Random& random = section.pack(pack).random;
    flights_[pack].size = settings_.step_size;
    if (settings_.jittered) flights_[pack].size *= 1 - jitter + 2 * jitter * random.uniform();
    random.fill_normal(momentum_[pack]);
    start_[pack] = depart(section, pack);
  }

  /// Flies the wanted chains from where they are, with `momentum_`, and with `start_` at their
  /// height. Those that arrive stay wanted.
  template <class Section>
  void fly(Section& section, Index halvings, bool backwards = false) {
    const bool may_halve = halvings < settings_.halvings || settings_.may_give_up;
    const std::vector<Index>& trial_lengths = settings_.trial_lengths;
    const Index packs = section.packs();
    for (Index pack = 0; pack < packs; ++pack) {
      flights_[pack].unstable = Mask(false);
      if (any(section.wanted(pack))) kick_off(pack, halvings);
    }
    for (Index step = 1, trial = 0; step <= steps_ << halvings && section.any_wanted(); ++step) {
      for (Index pack = 0; pack < packs; ++pack) {
        if (none(section.wanted(pack))) continue;
        Flight& flight = flights_[pack];
        const Mask racing =
            section.wanted(pack) & (flight.speed > settings_.speed_limit * double(1 << halvings));
        if (may_halve) flight.unstable = flight.unstable | racing;
        if (!may_halve && step == 1) note_divergences(flight, racing);
        section.wanted(pack) = section.wanted(pack) ^ racing;
        shift(section, pack, flight.drift);
      }
      if (!section.any_wanted()) return;
      section.differentiate();
      ++rounds_;
      const bool at_trial = measuring_ && halvings == 0 && !backwards &&
                            trial < std::ssize(trial_lengths) && trial_lengths[trial] == step;
      for (Index pack = 0; pack < packs; ++pack) {
        if (none(section.wanted(pack))) continue;
        land(section, pack, may_halve);
        if (at_trial) record_trial(trial, pack, flights_[pack].log_ratio, section.wanted(pack));
      }
      trial += at_trial;
    }
  }

  void kick_off(Index pack, Index halvings) {
    Flight& flight = flights_[pack];
    const Real size = flight.size / double(1 << halvings);
    flight.kick = settings_.matched ? tan(0.5 * size) : 0.5 * size;
    flight.drift = settings_.matched ? 2.0 * flight.kick / (1.0 + square(flight.kick)) : size;
    const Coordinates momentum = momentum_[pack], motion = motion_[pack], force = force_[pack];
    Real sum(0.0), speed(0.0);
    for (size_t i = 0; i < motion.size(); ++i) {
      sum += square(momentum[i]);
      motion[i] = momentum[i] + flight.kick * force[i];
      speed = max(speed, abs(motion[i]));
    }
    flight.speed = speed;
    flight.first_kinetic = flight.kinetic = 0.5 * sum;
    flight.log_ratio = 0.0;
  }

  /// Ends one step and begins the next.
  template <class Section>
  void land(Section& section, Index pack, bool may_halve) {
    Flight& flight = flights_[pack];
    const Real kick = flight.kick, height = arrive(section, pack);
    const Coordinates motion = motion_[pack], force = force_[pack];
    Real sum(0.0), speed(0.0);
    for (size_t i = 0; i < motion.size(); ++i) {
      const Real ending = motion[i] + kick * force[i];
      sum += ending * ending;
      motion[i] = ending + kick * force[i];
      speed = max(speed, abs(motion[i]));
    }
    flight.speed = speed;
    const Real kinetic = 0.5 * sum, jolt = kinetic - std::exchange(flight.kinetic, kinetic);
    const Real log_ratio = height - start_[pack] - (kinetic - flight.first_kinetic);
    const Real error = log_ratio - std::exchange(flight.log_ratio, log_ratio);
    const Mask inside = height > -infinity;
    Mask& wanted = section.wanted(pack);
    if (may_halve) {
      const Mask unstable =
          wanted & inside & !(abs(error) <= tolerance) & !(abs(jolt) <= least_jolt);
      flight.unstable = flight.unstable | unstable;
      wanted = wanted ^ unstable;
    }
    const Mask lost = wanted & !(log_ratio > -hopeless);
    if (any(lost)) [[unlikely]] {
      // Instability throws the momentum and the position. A cliff in the density leaves the
      // momentum alone, and the steep rim of a support costs little height.
      const Mask fallen = inside & (height < start_[pack] - 25.0);
      const Mask thrown = lost & fallen & !(kinetic < flight.first_kinetic + hopeless / 2);
      note_divergences(flight, thrown);
      statistics_.outside += double(count_lanes(lost ^ thrown));
      wanted = wanted ^ lost;
    }
  }

  /// Flies the unstable trajectories again, and leaves all that stand as the candidates.
  template <class Section>
  void refine(Section& section, std::span<Real> log_ratios) {
    const Index packs = section.packs();
    for (Index pack = 0; pack < packs; ++pack) {
      flights_[pack].halvings = 0.0;
      section.set_aside(pack, flights_[pack].arrived = section.wanted(pack), ends_);
    }
    Index halvings = 0;
    while (any_unstable() && halvings < settings_.halvings) {
      for (Index pack = 0; pack < packs; ++pack) {
        if (any(section.wanted(pack) = flights_[pack].unstable))
          start_[pack] = depart(section, pack);
      }
      fly(section, ++halvings);
      for (Index pack = 0; pack < packs; ++pack) {
        Flight& flight = flights_[pack];
        const Mask here = section.wanted(pack);
        if (none(here)) continue;
        section.set_aside(pack, here, ends_);
        flight.arrived = flight.arrived | here;
        flight.halvings = select(here, Real(double(halvings)), flight.halvings);
        log_ratios[pack] = select(here, flight.log_ratio, log_ratios[pack]);
        const Coordinates momentum = momentum_[pack];  // Becomes that of the way back.
        for (size_t i = 0; i < momentum.size(); ++i)
          momentum[i] = select(here, flight.kick * force_[pack][i] - motion_[pack][i], momentum[i]);
      }
    }
    while (halvings-- > 0) {
      const auto checked = [&](const Flight& flight) {
        return flight.arrived & (flight.halvings > double(halvings));
      };
      for (Index pack = 0; pack < packs; ++pack) {
        if (none(section.wanted(pack) = checked(flights_[pack]))) continue;
        section.take_up(pack, ends_);
        start_[pack] = turn_back(section, pack);
      }
      fly(section, halvings, true);
      for (Flight& flight : flights_)
        flight.arrived = flight.arrived & (flight.unstable | ~checked(flight));
    }
    for (Index pack = 0; pack < packs; ++pack) {
      section.take_up(pack, ends_);
      section.wanted(pack) = flights_[pack].arrived;
    }
  }

  std::vector<Flight> flights_;
  Points momentum_;
  Candidates ends_;
  Index factor_ = 1, steps_ = 0, launched_ = 0, rounds_ = 0;
  bool measuring_ = false, probing_ = false;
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
