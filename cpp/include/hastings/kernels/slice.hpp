#pragma once
#include "hastings/kernels/kernel.hpp"
#include "hastings/kernels/section.hpp"

namespace hastings {

/// Slice sampling along a line, by stepping out and shrinking (Neal, 2003). Lanes that finish
/// early are not evaluated while they wait for the rest.
class LineSlice {
 public:
  /// `place(pack, t, x, y)` sets y to the point of the block that is t widths from x.
  /// `moved(t, active)` sees how far each pack went.
  template <class Target, class Place, class Moved>
  void step(Chains<>& chains, Density<Target>& density, const Block& block, Place&& place,
            Moved&& moved) {
    Section section(chains, density, block);
    const auto each_pack = [&](auto&& visit) {
      for (Index pack = 0; pack < chains.packs(); ++pack) {
        if (any(chains.active[pack])) visit(pack, intervals_[pack]);
      }
    };
    // Evaluates `where(pack, interval)` in the wanted lanes, until `update` leaves none wanted.
    const auto repeat = [&](auto&& where, auto&& update) {
      for (;;) {
        bool waiting = false;
        each_pack([&](Index pack, Interval& in) {
          if (none(section.wanted(pack))) return;
          waiting = true;
          place(pack, where(pack, in), section.current(pack), section.candidate(pack));
        });
        if (!waiting) return;
        section.evaluate();
        each_pack([&](Index pack, Interval& in) {
          const Mask inside =
              section.wanted(pack) & (section.candidate_log_density(pack) >= in.level);
          update(pack, in, inside, section.wanted(pack));
        });
      }
    };

    intervals_.resize(chains.packs());
    for (Index pack = 0; pack < chains.packs(); ++pack) section.wanted(pack) = Mask(false);
    each_pack([&](Index pack, Interval& in) {
      Random& random = chains.random[pack];
      in.level = section.current_log_density(pack) - random.exponential();
      in.ends[0] = -random.uniform();
      in.ends[1] = in.ends[0] + 1.0;
      in.steps_left[0] = floor(most_steps * random.uniform());
      in.steps_left[1] = most_steps - 1 - in.steps_left[0];
    });
    for (const int side : {0, 1}) {
      each_pack([&](Index pack, Interval& in) {
        section.wanted(pack) = chains.active[pack] & (in.steps_left[side] > 0.0);
      });
      repeat([&](Index, Interval& in) { return in.ends[side]; },
             [&](Index, Interval& in, Mask inside, Mask& wanted) {
               in.ends[side] += only(inside, side ? 1.0 : -1.0);
               wanted = inside & ((in.steps_left[side] -= 1.0) > 0.0);
             });
    }
    each_pack([&](Index pack, Interval&) { section.wanted(pack) = chains.active[pack]; });
    repeat(
        [&](Index pack, Interval& in) {
          return in.trial = in.ends[0] + chains.random[pack].uniform() * (in.ends[1] - in.ends[0]);
        },
        [&](Index pack, Interval& in, Mask inside, Mask& wanted) {
          moved(in.trial, inside);
          section.move(pack, inside);
          in.ends[0] = select(in.trial < 0.0, in.trial, in.ends[0]);
          in.ends[1] = select(in.trial < 0.0, in.ends[1], in.trial);
          // An interval that has closed on x leaves the chain there; only noise gets this far.
          const Mask closed = (wanted ^ inside) & (in.ends[1] - in.ends[0] < 1e-30);
          moved(0.0, closed);
          wanted = wanted ^ inside ^ closed;
        });
  }

 private:
  static constexpr double most_steps = 64;

  struct Interval {
    Real level, trial;
    std::array<Real, 2> ends, steps_left;
  };
  std::vector<Interval> intervals_;
};

/// Slice sampling of one coordinate. An integer k stands for a uniform point of [k, k + 1).
class Slice : public Kernel {
 public:
  Slice(Index coordinate, double width, bool integer = false)
      : width(width), block_{coordinate}, integer_(integer) {}

  template <class Target>
  void step(Chains<>& chains, Density<Target>& density) {
    if (integer_) {
      fractions_.clear();
      for (Random& random : chains.random) fractions_.push_back(random.uniform());
    }
    const auto place = [&](Index pack, Real t, ConstCoordinates x, Coordinates y) {
      y[0] = x[0] + (integer_ ? floor(fractions_[pack] + t * width) : t * width);
    };
    slice_.step(chains, density, block_, place,
                [&](Real t, Mask done) { travel.add(abs(t), done); });
  }

  void absorb(const Slice& other) { travel.absorb(other.travel); }
  void adapt(const Epoch& epoch) { travel.close(epoch); }
  void describe(Plan& plan) const {
    plan.emplace_back(PlanEntry{"Slice", block_}).set("width", width);
  }

  void persist(Archive& archive) { archive(width, travel); }

  double width;
  Tally travel;  ///< The distance moved, in widths.

 private:
  Block block_;
  bool integer_;
  LineSlice slice_;
  std::vector<Real> fractions_;
};

}  // namespace hastings
