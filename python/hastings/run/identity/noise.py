"""Tests whether a noisy log density has changed, whatever the law of its noise."""

import math

import numpy as np

from hastings._common.checks import Floats

FALSE_ALARMS = 1e-6
_STAKES = np.array([0.15, 0.4, 0.7, 0.98])
_MOST_COORDINATES = 64


def has_changed(points: Floats, before: Floats, now: Floats) -> bool:
    """The points must have been chosen without regard to their values. Points at which the density
    comes and goes are taken apart, or they could drown the rest."""
    with np.errstate(invalid="ignore"):
        differences = np.where(now == before, 0, now - before)
    finite = np.isfinite(differences)
    evidence = [_evidence(points[rows], differences[rows]) for rows in (finite, ~finite)]
    return max(evidence) > math.log(len(evidence) / FALSE_ALARMS)


def _evidence(points: Floats, differences: Floats) -> float:
    """A log e-value, which without a change exceeds log(1 / a) with a chance below a.

    Each difference is then as likely to be positive as negative, so no way of betting on its sign
    can expect to gain (Ville, 1939). The largest go first, which finds a change at a few points.
    """
    order = np.argsort(-abs(differences), kind="stable")[: np.count_nonzero(differences)]
    if len(order) < 2:
        return 0.0
    signs, ranks = np.sign(differences[order]), _centred_ranks(points[order, :_MOST_COORDINATES])
    # Moved data tilt the density in some direction, which the earlier bets can suggest.
    earlier = np.cumsum(signs[:, None] * ranks, axis=0) - signs[:, None] * ranks
    learned = (ranks * earlier).sum(axis=1) / (np.linalg.norm(earlier, axis=1) + 1)
    # A change of spread raises it at the centre or in the tails.
    outward = _centred_ranks((ranks**2).sum(axis=1, keepdims=True))[:, 0]
    overall = np.column_stack([np.ones(len(order)), outward, learned])
    bets = np.clip(np.hstack([overall, 1.5 * ranks]), -1, 1) * signs[:, None]
    shares = np.concatenate([[0.5, 0.1, 0.2], np.full(ranks.shape[1], 0.2 / ranks.shape[1])])
    stakes = np.concatenate([_STAKES, -_STAKES])
    wealth = np.log1p(bets[..., None] * stakes).cumsum(axis=0)
    wealth += np.log(shares / len(stakes))[:, None]
    return float(np.logaddexp.reduce(wealth.reshape(len(order), -1), axis=1).max())


def _centred_ranks(columns: Floats) -> Floats:
    """From -1 to 1. Equal values get equal ranks."""
    ranks = np.empty(columns.shape)
    for k, (column, ordered) in enumerate(zip(columns.T, np.sort(columns.T), strict=True)):
        ranks[:, k] = ordered.searchsorted(column) + ordered.searchsorted(column, "right")
    return ranks / len(columns) - 1
