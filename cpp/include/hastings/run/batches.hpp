#pragma once
#include <optional>

#include "hastings/base/parallel.hpp"
#include "hastings/kernels/kernel.hpp"
#include "hastings/run/chain_set.hpp"
#include "hastings/run/draw_statistics.hpp"
#include "hastings/run/options.hpp"
#include "hastings/run/running_moments.hpp"

namespace hastings {

inline constexpr Index lane_batch = std::max<Index>(lanes, 4);

/// Few chains keep warm-up short, and R-hat falls only as each one grows. Long runs in lanes get
/// more, for the threads to share.
inline Index default_chains(Evaluation evaluation, const Options& goal) {
  constexpr double ess_for_more = 8000;
  if (evaluation == Evaluation::lanes)
    return goal.draws || goal.ess >= ess_for_more ? 4 * lane_batch : 8;
  return evaluation == Evaluation::serial ? 4 : evaluation == Evaluation::points ? 8 : 16;
}

/// Chains in batches that advance independently, each with its own copy of the target and of the
/// kernel. How they are grouped never depends on the number of threads, so no result does.
template <class Target, class K>
class Batches final : public ChainSet {
 public:
  Batches(Target target, K kernel,
          Evaluation evaluation = LaneTarget<Target> ? Evaluation::lanes : Evaluation::points)
      : density_(std::move(target)), kernel_(std::move(kernel)), evaluation_(evaluation) {}

  Evaluation evaluation() const override { return evaluation_; }

  Index default_chains(const Options& goal) const override {
    return hastings::default_chains(evaluation_, goal);
  }

  void confine(std::shared_ptr<const Space> space) override { density_.confine(std::move(space)); }
  Costs costs() const override { return density_.costs(); }
  Vector evaluate(const Matrix& points, Matrix* gradients) override {
    return density_.evaluate(points, gradients);
  }

  void start(Setup& setup, std::uint64_t seed) override {
    setup.batches = divide_up(setup.starts.cols(), batch_size(setup.starts.cols()));
    K kernel = kernel_;
    kernel.start(setup);
    density_.evaluations = evaluations();
    form(setup.starts, kernel, seed);
    for (auto& batch : batches_) {
      Chains<>& chains = batch->chains;
      for (Index j = 0; j < chains.count; ++j) {
        set_lane(chains.log_density[j / lanes], j % lanes, setup.log_density[chains.first + j]);
      }
      chains.mark_fresh();
    }
  }

  void place(const Matrix& positions) override {
    density_.evaluations = {};
    form(positions, kernel_, 0);
  }

  void persist(Archive& archive) override {
    archive(density_.evaluations);
    for (auto& batch : batches_) {
      batch->kernel->persist(archive);
      archive(batch->chains, batch->density.evaluations, batch->moments, batch->statistics);
    }
  }

  void move(Index chain, const Vector& position) override {
    Chains<>& chains = batches_[chain / batch_size(chains_)]->chains;
    const Index j = chain - chains.first, lane = j % lanes;
    write_lane(chains.points[j / lanes], lane, position.data());
    chains.invalidate(j / lanes, first_lanes(lane + 1) ^ first_lanes(lane));
  }

  void advance(Index steps, Recorder& recorder, Index threads, Watchdog& watchdog) override {
    const Index to_first_draw = recorder.steps_to_next();
    if (recorder.watch && !recorder.watch->calibrated() && steps >= to_first_draw) {
      take_steps(to_first_draw, recorder, threads, watchdog);
      recorder.watch->calibrate(positions(), density_.space());
      for (auto& batch : batches_) batch->add_to_moments(recorder);
      steps -= to_first_draw;
    }
    take_steps(steps, recorder, threads, watchdog);
  }

  void adapt(const Epoch& epoch) override {
    K& lead = *batches_[0]->kernel;
    for (size_t b = 1; b < batches_.size(); ++b) lead.absorb(*batches_[b]->kernel);
    lead.adapt(epoch);
    for (size_t b = 1; b < batches_.size(); ++b) batches_[b]->kernel.emplace(lead);
  }

  void begin_sampling() override {
    for (auto& batch : batches_) {
      batch->density.evaluations = {batch->density.evaluations.count};
      batch->moments = {};
    }
  }

  Needs needs() const override { return batches_[0]->kernel->needs(); }
  void describe(Plan& plan) const override { batches_[0]->kernel->describe(plan); }

  Evaluations evaluations() const override {
    Evaluations total{density_.evaluations.count};
    for (const auto& batch : batches_) total.absorb(batch->density.evaluations);
    return total;
  }

  Matrix positions() const override {
    Matrix positions(density_.space().dim, chains_);
    for_each_chain([&](const Batch& batch, Index j, Index chain) {
      read_lane(batch.chains.points[j / lanes], j % lanes, positions.col(chain).data());
    });
    return positions;
  }

  void read_digest(Index coordinate, Digest& digest) const override {
    digest = {.scores = std::move(digest.scores), .spreads = std::move(digest.spreads)};
    digest.scores.setZero(chains_);
    digest.spreads.setZero(chains_);
    for (const auto& batch : batches_)
      batch->moments.contribute(coordinate, batch->chains.first, digest);
  }

 private:
  struct alignas(128) Batch {  // No two share a cache line.
    Chains<> chains;
    Density<Target> density;
    std::optional<K> kernel;  ///< Optional so that a kernel need not be assignable.
    DrawStatistics statistics;
    RunningMoments moments;
    Index taken = 0;

    void advance(Index steps, Recorder& recorder) {
      Index row = recorder.draws.size();
      // A new recorder may have begun part of the way to a draw.
      if (recorder.steps_to_next() == recorder.thin()) statistics.begin_draw(chains);
      for (Index due = recorder.steps_to_next(); taken < steps; ++taken) {
        kernel->step(chains, density);
        statistics.end_step(chains);
        if (taken + 1 < due) continue;
        chains.refresh(density);
        statistics.store(chains, recorder.draws, row);
        store(recorder, row++);
        if (recorder.watch && recorder.watch->calibrated()) add_to_moments(recorder);
        due += recorder.thin();
      }
    }

    void add_to_moments(const Recorder& recorder) {
      moments.add(chains.points, chains.count, *recorder.watch, recorder.thin());
    }

    void store(Recorder& recorder, Index row) const {
      const std::optional<Draws>& whole = recorder.whole_states();
      for (Index j = 0; j < chains.count; ++j) {
        const ConstCoordinates x = chains.points[j / lanes];
        double* out = recorder.draws.row(chains.first + j, row);
        for (const Index i : recorder.columns()) *out++ = lane_of(x[i], j % lanes);
        const double log_density = lane_of(chains.log_density[j / lanes], j % lanes);
        recorder.draws.log_density(chains.first + j, row) = log_density;
        if (!whole) continue;
        read_lane(x, j % lanes, whole->row(chains.first + j, row));
        whole->log_density(chains.first + j, row) = log_density;
      }
    }
  };

  void take_steps(Index steps, Recorder& recorder, Index threads, Watchdog& watchdog) {
    for (auto& batch : batches_) {
      batch->taken = 0;
      batch->density.leash.attach(&watchdog);
      batch->statistics.attach(*batch->kernel, batch->chains);
    }
    batches_[0]->statistics.make_room(recorder.draws);
    try {
      parallel_for(std::ssize(batches_), threads, [&](Index b) {
        try {
          batches_[b]->advance(steps, recorder);
        } catch (const Watchdog::Abandoned&) {  // Another thread has the cause.
        }
      });
    } catch (...) {
      for (auto& batch : batches_) steps = std::min(steps, batch->taken);
      recorder.advance(steps);
      throw;
    }
    recorder.advance(steps);
  }

  Index batch_size(Index chains) const {
    if (evaluation_ == Evaluation::lanes) return lane_batch;
    if (evaluation_ == Evaluation::points) return std::min(lane_batch, divide_up(chains, 4));
    return chains;
  }

  void form(const Matrix& positions, const K& kernel, std::uint64_t seed) {
    chains_ = positions.cols();
    batches_.clear();
    for (Index first = 0, size = batch_size(chains_); first < chains_; first += size) {
      const auto own = positions.middleCols(first, std::min(size, chains_ - first));
      batches_.push_back(std::make_unique<Batch>(
          Batch{chains_at(own, seed, first), density_, kernel, DrawStatistics(seed)}));
      batches_.back()->density.evaluations = {};
    }
  }

  template <class Visit>
  void for_each_chain(Visit&& visit) const {
    for (const auto& batch : batches_) {
      for (Index j = 0; j < batch->chains.count; ++j) visit(*batch, j, batch->chains.first + j);
    }
  }

  Density<Target> density_;  ///< For the set-up; batches have their own.
  K kernel_;
  Evaluation evaluation_;
  Index chains_ = 0;
  std::vector<std::unique_ptr<Batch>> batches_;
};

}  // namespace hastings
