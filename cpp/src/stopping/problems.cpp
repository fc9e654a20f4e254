#include "hastings/stopping/problems.hpp"

namespace hastings {
namespace {

std::string sentence_for(const Finding& worst, const std::string& names, Criteria criteria) {
  const Mixing& mixing = worst.mixing;
  switch (worst.kind) {
    case Finding::runaway:
      return "The draws of " + names +
             " ran off towards infinity, so the target is probably improper. Give every parameter "
             "a proper prior or bounds.";
    case Finding::stuck:
      return text("Chains are stuck: ", names, " never moved in ", mixing.frozen_chains,
                  " of them. Check the log density around the start, and any proposal scale that "
                  "you set.");
    case Finding::disagreeing:
      return text("The chains disagree on ", names, " (R-hat ",
                  std::round(mixing.rhat * 1000) / 1000,
                  "). They may be in different modes, or the target may be improper. Compare the "
                  "chains' draws; then run longer, add priors, or reparameterise.");
    case Finding::uneven:
      return text("The chains are too short to agree on ", names, ": R-hat is ",
                  std::ceil(mixing.rhat * 1000) / 1000, ", where ", criteria.rhat,
                  " is allowed. Run longer.");
    case Finding::lingering:
      return text("Chains linger in a tail of ", names, ", once for ", mixing.longest_excursion,
                  " draws in a row, so they may have missed mass there. Run longer, or "
                  "reparameterise.");
    case Finding::crowded:
      return "The draws of " + names +
             " come as close to a bound as floating point allows, so mass is being lost, or the "
             "target is improper there. Sample the logarithm of the distance instead.";
    default:
      if (std::isnan(mixing.ess_bulk)) return "There are too few draws to judge. Run longer.";
      return text("There are too few effective draws of ", names, ": ", Index(mixing.ess_bulk),
                  " in the bulk and ", Index(mixing.ess_tail), " in the tails, where ",
                  Index(criteria.bulk), " and ", Index(criteria.tail),
                  " are needed. Run longer, or reparameterise.");
  }
}

}  // namespace

std::vector<std::string> explain(const std::vector<Finding>& findings, const Space& space,
                                 Criteria criteria) {
  constexpr Index most_names = 4;
  std::vector<std::string> sentences;
  for (int kind = Finding::runaway; kind > Finding::fine; --kind) {
    const Finding* worst = nullptr;
    std::string names;
    Index count = 0;
    for (const Finding& finding : findings) {
      if (finding.kind != kind || count++ >= most_names) continue;
      if (worst)
        names += ", ";
      else
        worst = &finding;
      names += finding.coordinate < 0 ? "the log density" : space.name(finding.coordinate);
    }
    if (count > most_names) names += text(" and ", count - most_names, " more");
    if (worst) sentences.push_back(sentence_for(*worst, names, criteria));
  }
  return sentences;
}

std::string explain(const Evaluations& evaluations) {
  return text("The log density was NaN at ", evaluations.undefined,
              " proposals after warm-up, for example at ", show_point(evaluations.example),
              ". They were rejected. If such points are outside the support, return -inf there or "
              "give bounds.");
}

}  // namespace hastings
