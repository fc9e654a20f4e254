#include "hastings/diagnostics/unseen.hpp"

namespace hastings {
namespace {

/// A count of k gets the variance k + 4, much as in Agresti and Coull (1998). Whatever its Poisson
/// mean, it is then within 1.96 errors at least 95 times in 100, and beyond 4.5 about once in 1e4.
constexpr double added_hits = 4;

/// From about this many independent hits on, they show for themselves how they cluster.
constexpr double telling_hits = 10;

/// The largest of m sizes that vary is taken times 1 + this / m, since a few can all be small.
constexpr double size_caution = 4;

template <class Visit>
void for_each_draw(const Trace& trace, Visit&& visit) {
  for (Index chain = 0; chain < trace.chains; ++chain) {
    for (Index draw = 0; draw < trace.draws; ++draw) visit(trace(chain, draw));
  }
}

bool is_whole(double value) { return value == std::floor(value); }

/// The draws that differ from the usual value.
struct Departures {
  double count = 0;
  double visits = 0;  ///< A value that a chain repeats counts once.
  double smallest = infinity, largest = 0;

  Departures(const Trace& trace, double usual) {
    double previous = usual;
    for_each_draw(trace, [&](double value) {
      const bool departs = value != usual;
      count += departs;
      visits += departs & (value != std::exchange(previous, value));
      largest = std::max(largest, std::abs(value - usual));
      smallest = std::min(smallest, departs ? std::abs(value - usual) : infinity);
    });
  }

  /// Of one that has not been seen. With none to go by, a whole number is taken for an event or a
  /// count, which moves by 1, and any other for the weight of an event that always happened.
  double likely_size(double usual) const {
    if (count == 0) return is_whole(usual) ? 1 : std::abs(usual);
    const bool fixed = smallest == largest && (visits > 1 || is_whole(largest));
    return fixed ? largest : largest * (1 + size_caution / visits);
  }
};

}  // namespace

// The vote of Boyer and Moore (1991), which finds any majority. An even split of two values leaves
// one of them standing too.
std::optional<double> usual_value(const Trace& trace) {
  double candidate = not_a_number;
  Index lead = 0, count = 0;
  for_each_draw(trace, [&](double value) {
    candidate = lead == 0 ? value : candidate;
    lead += value == candidate ? 1 : -1;
  });
  for_each_draw(trace, [&](double value) { count += value == candidate; });
  if (2 * count < trace.chains * trace.draws || !std::isfinite(candidate)) return std::nullopt;
  return candidate;
}

double unseen_share(double ess) { return std::sqrt(added_hits) / (ess + added_hits); }

// A few hits may all have been brief by chance, so until there are more, an unseen one is taken to
// last as long as the run's slowest quantity takes to change.
double unseen_error(const Trace& trace, double usual, double own_ess, double run_ess) {
  const Departures seen(trace, usual);
  const double draws = double(trace.chains * trace.draws), own = std::min(own_ess, draws);
  const double doubt = 1 / (1 + square(seen.count / draws * own / telling_hits));
  const double slowest = std::min(own, run_ess), ess = slowest / std::lerp(slowest / own, 1, doubt);
  return seen.likely_size(usual) * unseen_share(ess);
}

}  // namespace hastings
