"""Chains that start from exact draws stay exact, and independent, under a correct kernel. So a
test of their last states needs no burn-in and no effective sample size."""

import warnings

import numpy as np
from scipy import stats

import hastings as hs
from scores import FALSE_ALARM, independence_p_value, levels_of

__all__ = ["FALSE_ALARM", "LAW", "invariance_p_value", "unchecked"]

LAW = stats.loggamma(2.0)  # Skewed, because symmetry can hide errors.


def unchecked(*args, **kwargs):
    """`hs.sample`, for runs that are too short to converge and are not meant to."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hs.ConvergenceWarning)
        return hs.sample(*args, **kwargs)


def invariance_p_value(kernel, dim, *, law=LAW, target=None, chains=20_000, steps=10):
    """Zero if most chains never move, since invariance then proves nothing."""
    start = law.rvs(size=(chains, dim), random_state=1)
    target = hs.targets.Product(law, dim) if target is None else target
    end = unchecked(target, start, kernel=kernel, draws=1, thin=steps, warmup=0, rng=2)["x"][:, 0]
    if np.mean(end != start) < 0.5:
        return 0.0
    return independence_p_value(levels_of(end, law))
