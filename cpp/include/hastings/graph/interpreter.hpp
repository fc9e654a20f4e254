#pragma once
#include <memory>

#include "hastings/graph/step.hpp"

namespace hastings::graph {

/// Long arrays are worked through this many elements at a time, so that buffers stay in L1.
inline constexpr Index tile = 64;

/// An expression graph laid out as steps over one arena, which starts with the input and then
/// the scalar constants.
struct Program {
  /// The steps up to `end`. They run once, or for each tile of arrays of `length` elements.
  struct Stage {
    Index end, length;
  };

  std::vector<Step> steps;
  std::vector<Stage> stages;
  std::vector<double> scalars;
  std::vector<const void*> tables;
  std::shared_ptr<const void> owner;  ///< Keeps the tables alive.
  std::vector<Index> outputs;         ///< Offsets into the arena.
  Index dim = 0, arena_size = 0;
  double cost = 0;  ///< A rough count of arithmetic operations.
};

/// Runs a program on one pack of chains. Copies share the program and its data.
class Interpreter {
 public:
  explicit Interpreter(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

  const Program& program() const { return *program_; }

  /// Where the next run reads its input. Runs leave it as it is.
  Coordinates input() {
    const Program& program = *program_;
    if (arena_.empty()) {  // Many copies are never run.
      arena_.resize(program.arena_size, Real(0.0));
      std::ranges::copy(program.scalars, arena_.begin() + program.dim);
    }
    return {arena_.data(), size_t(program.dim)};
  }

  void run(ConstCoordinates x) {
    std::ranges::copy(x, input().begin());
    run(nullptr);
  }

  void run(Random* random) {
    const Program& program = *program_;
    const Step* first = program.steps.data();
    for (const auto& [end, length] : program.stages) {
      const std::span steps(first, program.steps.data() + end);
      Frame frame{arena_.data(), program.tables.data(), random};
      if (length == 0) {
        for (const Step& step : steps) step.routine(step, frame, step.size);
      }
      for (; frame.start < length; frame.start += tile) {
        const Index count = std::min(tile, length - frame.start);
        for (const Step& step : steps) step.routine(step, frame, count);
      }
      first += steps.size();
    }
  }

  /// The first element of an output of the last run.
  const Real* output(Index k) const { return arena_.data() + program_->outputs[k]; }

 private:
  std::shared_ptr<const Program> program_;
  std::vector<Real> arena_;
};

}  // namespace hastings::graph
