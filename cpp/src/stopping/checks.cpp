#include "hastings/stopping/checks.hpp"

#include "hastings/special/quantiles.hpp"

namespace hastings {
namespace {

/// By binned ranks, unless the verdict is close enough for exact ones to change it.
Mixing diagnose_against(const Trace& trace, Criteria criteria) {
  const Mixing rough = diagnose(trace, Ranks::binned);
  const double error = 1 / std::sqrt(double(trace.chains * trace.draws));
  const bool close = std::abs(criteria.bulk / rough.ess_bulk - 1) < error / 2 ||
                     std::abs(criteria.tail / rough.ess_tail - 1) < 10 * error ||
                     std::abs(criteria.rhat - rough.rhat) < error / 20;
  return close && criteria.bulk > 0 ? diagnose(trace) : rough;
}

/// With no bulk size to reach, the chains have only to agree. R-hat is of this many `parts`.
Finding compare(const Mixing& mixing, Index parts, Index coordinate, Criteria criteria,
                Index quantities) {
  const double shortfall =
      criteria.bulk > 0 ? std::max(criteria.bulk / mixing.ess_bulk, criteria.tail / mixing.ess_tail)
                        : 0;
  const double ess =
      std::max(std::min({mixing.ess_bulk, mixing.ess_tail, mixing.ess_spread}), criteria.tail);
  const double excess =
      (square(mixing.rhat) - 1) / (square(rhat_limit(parts, ess, quantities)) - 1);
  // Among many chains, one in a mode of its own hardly shows in R-hat.
  const bool apart = mixing.largest_offset > 1.5;
  if (apart || (excess > 1 && (shortfall <= 1 || mixing.rhat > 1.1)))
    return {coordinate, Finding::disagreeing, std::max({shortfall, std::sqrt(excess), 1.2}),
            mixing};
  // R-hat^2 - 1 falls in proportion to the draws.
  const double unevenness = (square(mixing.rhat) - 1) / (square(criteria.rhat) - 1);
  const Finding::Kind kind = shortfall > 1    ? Finding::scarce
                             : unevenness > 1 ? Finding::uneven
                                              : Finding::fine;
  return {coordinate, kind, std::max(shortfall, unevenness), mixing};
}

/// Chains that linger in a tail also reach it too rarely, so a run must be long beside its longest
/// excursion. Otherwise a longer one, which it has not yet made, could change its answer.
Finding check_excursions(Finding finding, const Trace& trace, Criteria criteria) {
  const double allowed = criteria.excursion_share * double(trace.chains * trace.draws);
  const double longest = double(finding.mixing.longest_excursion);
  if (longest <= std::max(allowed, criteria.brief_excursion)) return finding;
  finding.shortfall = std::max(finding.shortfall, longest / allowed);
  if (finding.kind == Finding::fine) finding.kind = Finding::lingering;
  return finding;
}

/// Every check of a coordinate, whether or not its draws are held.
Finding check(const Mixing& mixing, Index parts, const Space& space, Index coordinate,
              Criteria criteria, Index quantities) {
  const bool real = !space.is_integer(coordinate);
  if (!(std::max(-mixing.lowest, mixing.highest) < (real ? 1e100 : 0x1p52)))
    return {coordinate, Finding::runaway, infinity, mixing};
  if (real && mixing.frozen_chains > 0) return {coordinate, Finding::stuck, 4, mixing};
  if (mixing.constant()) return {coordinate, Finding::fine, 0, mixing};
  Finding finding = compare(mixing, parts, coordinate, criteria, quantities);
  const auto touches = [](double value, double edge) {
    return value != edge && std::abs(value - edge) <= 1e-15 * std::abs(value) + 1e-250;
  };
  const Bound bound = space.bound(coordinate);
  if (finding.kind == Finding::fine && real &&
      (touches(mixing.lowest, bound.low) || touches(mixing.highest, bound.high)))
    finding.kind = Finding::crowded;
  return finding;
}

}  // namespace

double rhat_limit(Index chains, double ess, Index quantities) {
  const double mean_square =
      special::reduced_chi_squared_quantile(double(chains - 1), 0.005 / double(quantities));
  return std::max(1.01, std::sqrt(1 + mean_square * double(chains) / ess));
}

Finding examine(const Trace& trace, const Space& space, Index coordinate, Criteria criteria,
                Index quantities) {
  if (coordinate < 0) {
    const Finding finding =
        examine_derived(trace, coordinate, {0, criteria.tail, infinity}, quantities);
    const bool flat = !(finding.mixing.highest - finding.mixing.lowest > 1e-9);
    return flat ? finding : check_excursions(finding, trace, criteria);
  }
  const Mixing mixing = diagnose_against(trace, criteria);
  if (trace.draws < fewest_draws) return {coordinate, Finding::scarce, infinity, mixing};
  const Finding finding = check(mixing, 2 * trace.chains, space, coordinate, criteria, quantities);
  return space.is_integer(coordinate) ? finding : check_excursions(finding, trace, criteria);
}

Finding examine(const Digest& digest, const Space& space, Index coordinate, Criteria criteria,
                Index quantities) {
  if (digest.looks < fewest_draws) return {coordinate, Finding::scarce, 2};
  return check(diagnose(digest, quantities), std::max<Index>(digest.scores.size(), 2), space,
               coordinate, criteria, quantities);
}

Finding examine_derived(const Trace& trace, Index number, Criteria criteria, Index quantities) {
  const Mixing mixing = diagnose_against(trace, criteria);
  if (trace.draws < fewest_draws) return {number, Finding::scarce, infinity, mixing};
  // It may be flat but for rounding, or undefined at some draws.
  const double rounding = number < 0 ? 1e-9 : 1e-13 * std::abs(mixing.highest);
  if (!(mixing.highest - mixing.lowest > rounding)) return {number, Finding::fine, 0, mixing};
  return compare(mixing, 2 * trace.chains, number, criteria, quantities);
}

bool integers_never_moved(const std::vector<Finding>& findings, const Space& space,
                          bool dispersed) {
  const auto free_integer = [&](Index i) {
    return i >= 0 && space.is_integer(i) && space.bound(i).low < space.bound(i).high;
  };
  const Index integers = std::ranges::count_if(space.listed({}), free_integer);
  const Index frozen = std::ranges::count_if(findings, [&](const Finding& finding) {
    return free_integer(finding.coordinate) && finding.mixing.constant();
  });
  return frozen == integers && (frozen > 1 || (frozen == space.dim && !dispersed));
}

}  // namespace hastings
