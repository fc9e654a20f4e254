#pragma once
#include "hastings/proposals/gradient_proposal.hpp"

namespace hastings {

/// A normal step whose coordinates are each turned uphill with a logistic probability
/// (Livingstone and Zanella, 2022). The gradient sets no step's length, so a steep one does no
/// harm.
class BarkerProposal : public GradientProposal {
 public:
  using GradientProposal::GradientProposal;

  template <class Section>
  void propose(Section& section, std::span<Real> log_factors) {
    make_room(section.packs());
    for (Index pack = 0; pack < section.packs(); ++pack) {
      if (none(section.wanted(pack))) continue;
      statistics_.counts.array() += double(count_lanes(section.wanted(pack)));
      const Real height = depart(section, pack);
      Random& random = section.pack(pack).random;
      for (size_t i = 0; i < motion_[pack].size(); ++i) {
        const Real step = settings_.step_size * random.normal();
        const Mask kept = random.uniform() * (1.0 + exp(-step * force_[pack][i])) < 1.0;
        motion_[pack][i] = select(kept, step, -step);
      }
      start_[pack] = height + log_turning(pack, 1);
      shift(section, pack, Real(1.0));
    }
    section.differentiate();
    for (Index pack = 0; pack < section.packs(); ++pack) {
      log_factors[pack] = -infinity;
      if (none(section.wanted(pack))) continue;
      const Real height = arrive(section, pack);
      const Real log_ratio = height + log_turning(pack, -1) - start_[pack];
      section.wanted(pack) = section.wanted(pack) & (log_ratio > -infinity);
      if (!settings_.trial_lengths.empty()) record_trial(0, pack, log_ratio, section.wanted(pack));
      log_factors[pack] = factor_for(section, pack, log_ratio);
    }
  }

  void describe(PlanEntry& entry) const {
    entry.kernel = "BarkerProposal";
    describe_settings(settings_, {}, entry);
  }

 private:
  /// The log probability that the present force gives the signs of `way` times the motion.
  Real log_turning(Index pack, double way) {
    Real sum(0.0);
    for (size_t i = 0; i < motion_[pack].size(); ++i) {
      sum -= softplus(-way * motion_[pack][i] * force_[pack][i]);
    }
    return sum;
  }
};

}  // namespace hastings
