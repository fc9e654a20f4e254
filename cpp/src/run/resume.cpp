// Snapshots of a run, and the ways of going on from one.
#include "hastings/run/run.hpp"

namespace hastings {

void Run::persist(Archive& archive) {
  archive(schedule_, evaluator_, recorder_, stopping_rule_, review_.shortfall, review_.ess,
          one_start_, improper_tail_, noisy_tail_, history_);
  chain_set_->persist(archive);
  if (companion) companion(archive);
}

void Run::take_snapshot() {
  const Stopwatch watch;
  Archive archive;
  persist(archive);
  snapshots_.latest = std::make_shared<const Snapshot>(
      Snapshot{archive.take(), chain_set_->positions(), recorder_.last_step()});
  evaluator_.cache.forget_the_past();
  snapshots_.is_current = snapshots_.at_each_epoch = true;
  snapshots_.seconds = watch.seconds();
}

std::shared_ptr<const Snapshot> Run::snapshot() {
  if (at_rest_ && !snapshots_.is_current) take_snapshot();
  return snapshots_.latest;
}

std::string Run::journal() {
  Archive archive;
  archive(evaluator_.cache);
  return archive.take();
}

Witnesses Run::witnesses() const {
  Witnesses found{Matrix(space_->dim, 0)};
  const auto add = [&](const Vector& point, double log_density) {
    const Index count = found.log_density.size();
    found.points.conservativeResize(Eigen::NoChange, count + 1);
    found.log_density.conservativeResize(count + 1);
    found.points.col(count) = point;
    found.log_density[count] = log_density;
  };
  if (evaluator_.height > -infinity) add(evaluator_.highest, evaluator_.height);
  // A change in the data need not show at every state, but each witness costs an evaluation.
  const Draws& draws = recorder_.draws;
  const Index most = chain_set_->evaluation() == Evaluation::lanes ? 1 + 20000 / space_->dim : 1;
  if (draws.size() == 0 || draws.width() < space_->dim) return found;
  for (Index chain = 0; chain < std::min({chains_, most, Index(16)}); ++chain) {
    add(Vector::Map(draws.row(chain, draws.size() - 1), space_->dim),
        draws.log_density(chain, draws.size() - 1));
  }
  return found;
}

void Run::restore(std::shared_ptr<const Snapshot> snapshot, std::string_view journal, Draws draws,
                  Index last_step) {
  snapshots_.reached = last_step;
  at_rest_ = false;
  review_ = {};
  chain_set_->place(snapshot->state.empty() ? Matrix(space_->dim, 0) : snapshot->positions);
  evaluator_.rewind();
  if (snapshot->state.empty()) {
    schedule_.rewind();
    recorder_ = fresh_recorder(options_.keep);
    stopping_rule_ = {};
    history_.clear();
  } else {
    Archive archive(snapshot->state);
    recorder_.draws = std::move(draws);
    persist(archive);
    if (!archive.exhausted()) throw std::invalid_argument("The saved state is of a larger kernel.");
    snapshots_.at_each_epoch = true;
  }
  if (!journal.empty()) Archive{journal}(evaluator_.cache);
  snapshots_.latest = std::move(snapshot);
  at_rest_ = snapshots_.is_current = true;
}

void Run::recover() {
  if (!at_rest_) restore(snapshots_.latest, journal(), recorder_.draws, recorder_.last_step());
}

void Run::extend(std::optional<Index> draws, double ess) {
  recover();
  schedule_.set_goal(draws, ess);
  if (!schedule_.started()) return;
  schedule_.warming_up() ? schedule_.note_needs(chain_set_->needs()) : resume_sampling();
  take_snapshot();
}

void Run::inherit(Draws draws, Index thin, Index last_step) {
  inherited_ = Recorder(chains_, 0, {}, thin, last_step);
  inherited_->draws = std::move(draws);
}

}  // namespace hastings
