#pragma once
#include <map>
#include <mutex>
#include <thread>

#include "hastings/model/formula.hpp"

namespace hastings::model {

/// A formula with no variates that several updates need. It runs again only if what it reads has
/// changed. Copies share the memory, which is no part of the chains' state.
class Remembered {
 public:
  explicit Remembered(Formula formula) : shared_(std::make_shared<Shared>(std::move(formula))) {}

  Index size() const { return shared_->blank.size(); }

  /// The formula after a run on `x`, which is this pack of the calling thread's batch.
  const Formula& at(ConstCoordinates x, Random& random, Index pack) {
    std::unique_lock lock(shared_->mutex);
    const auto [place, fresh] =
        shared_->last.try_emplace({std::this_thread::get_id(), pack}, shared_->blank);
    lock.unlock();
    Formula& formula = place->second;
    if (fresh || !formula.has_read(x)) formula.run(x, random);
    return formula;
  }

 private:
  struct Shared {
    explicit Shared(Formula formula) : blank(std::move(formula)) {}
    Formula blank;
    std::mutex mutex;
    std::map<std::pair<std::thread::id, Index>, Formula> last;
  };

  std::shared_ptr<Shared> shared_;
};

}  // namespace hastings::model
