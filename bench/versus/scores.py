"""Turns runs into scores, and the scores of several seeds into a comparison."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bench import scoring
from bench.harness import COLD_ESS, Run
from bench.versus.matches import OURS, Match, Sampler


@dataclass
class Score:
    """Of one run. If it did not converge, its rate is 0 and its costs are infinite."""

    workload: str
    sampler: str
    seed: int
    megabytes: float | None
    rate: float = 0.0  # ESS, or steps, in a second.
    cold: float = math.inf
    evaluations: float = math.inf  # To COLD_ESS.
    disagreement: float | None = None  # With our run of the same seed, in standard errors.


def score(
    name: str, match: Match, sampler: str, seed: int, run: Run
) -> tuple[Score, np.ndarray | None]:
    """The score, and the run's moments if it converged."""
    scored = Score(name, sampler, seed, run.megabytes)
    burn_in = scoring.best_burn_in(run.draws) if run.needs_burn_in else 0
    if burn_in is None or not run.converged:
        return scored, None
    kept, burnt = run.draws[:, burn_in:], burn_in / run.draws.shape[1]
    ess = scoring.least_ess(kept)
    # A peer is stopped at exactly COLD_ESS, in hindsight. We pay for all that we ran.
    needed = 1 if sampler == OURS else burnt + (1 - burnt) * COLD_ESS / ess
    work = match.workload().steps if match.score == "steps" else ess
    scored.rate = work / ((1 - burnt) * run.seconds)
    scored.cold = run.before + needed * run.seconds if run.cold is None else run.cold
    if run.evaluations is not None:
        scored.evaluations = needed * run.evaluations
    return scored, scoring.moments(kept)


@dataclass
class Comparison:
    """One measure on one workload: our values over the seeds, and the best peer's."""

    ours: list[float]
    peer: str | None  # None if every peer was skipped.
    theirs: list[float]
    ratio: float  # Of the medians, above 1 when we are better. NaN if there is none to give.


def values(scores: Iterable[Score], workload: str, sampler: str, measure: str) -> list[float]:
    return [getattr(s, measure) for s in scores if (s.workload, s.sampler) == (workload, sampler)]


def compare(scores: list[Score], name: str, peers: list[Sampler], measure: str) -> Comparison:
    ours, power = values(scores, name, OURS, measure), 1 if measure == "rate" else -1
    rivals = {p.label: v for p in peers if (v := values(scores, name, p.label, measure))}
    if not rivals:
        return Comparison(ours, None, [], math.nan)
    best = max(rivals, key=lambda label: np.median(rivals[label]) ** power)
    mine, theirs = (float(np.median(side)) ** power for side in (ours, rivals[best]))
    return Comparison(ours, best, rivals[best], mine / theirs if theirs else math.nan)


def headline(scores: list[Score], name: str, match: Match) -> Comparison:
    """The comparison to which the workload's floor applies."""
    measure = "evaluations" if match.score == "evaluations" else "rate"
    return compare(scores, name, [p for p in match.peers if not p.cold_only], measure)


def geometric_mean(ratios: Iterable[float]) -> float:
    return math.prod(ratios := list(ratios)) ** (1 / len(ratios))
