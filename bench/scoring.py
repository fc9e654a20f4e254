"""Judges draws, shaped (chain, draw, quantity), with ArviZ and nothing of ours."""

import warnings
from collections.abc import Callable

import numpy as np

from bench.harness import COLD_ESS

with warnings.catch_warnings(action="ignore", category=FutureWarning):
    import arviz

arviz.Numba.disable_numba()  # Compiling would take longer than it saves.

# Were the errors exact, one comparison in 1.7 million would pass this by chance.
MOST_ERRORS = 5
MOST_R_HAT = 1.1


def each_quantity(statistic: Callable[[np.ndarray], float], draws: np.ndarray) -> np.ndarray:
    return np.array([statistic(np.ascontiguousarray(q)) for q in np.moveaxis(draws, -1, 0)])


def least_ess(draws: np.ndarray) -> float:
    return float(each_quantity(arviz.ess, draws).min())


def moments(draws: np.ndarray) -> np.ndarray:
    """Two rows: the means and then the variances, and their Monte Carlo standard errors."""
    terms = np.concatenate([draws, (draws - draws.mean(axis=(0, 1))) ** 2], axis=-1)
    return np.array([terms.mean(axis=(0, 1)), each_quantity(arviz.mcse, terms)])


def disagreement(first: np.ndarray, second: np.ndarray) -> float:
    """The largest gap between two sets of `moments`, in combined standard errors."""
    gaps = abs(first[0] - second[0]) / np.hypot(first[1], second[1])
    return float(np.where(np.isnan(gaps), np.inf, gaps).max())


def best_burn_in(draws: np.ndarray) -> int | None:
    """The burn-in that, in hindsight, reaches COLD_ESS soonest; None if the chains never agree."""
    length = draws.shape[1]

    def steps_needed(burn_in: int) -> float:
        return burn_in + (length - burn_in) * COLD_ESS / least_ess(draws[:, burn_in:])

    choices = sorted(map(int, np.geomspace(0.005, 0.5, 12) * length), key=steps_needed)
    return next((burn_in for burn_in in choices if has_settled(draws[:, burn_in:])), None)


def has_settled(draws: np.ndarray) -> bool:
    """Ranks hide a few wild early draws, so the variance must match the second half's too."""
    excess = draws.var(axis=(0, 1)) / draws[:, draws.shape[1] // 2 :].var(axis=(0, 1))
    return bool(excess.max() < 1.2 and each_quantity(arviz.rhat, draws).max() < MOST_R_HAT)


def show_gap(gap: float | None) -> str:
    return "" if gap is None else f"{gap:.1f}" + ", **disagrees**" * (gap > MOST_ERRORS)
