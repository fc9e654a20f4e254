"""Whole runs with default settings reach the tails as often as they should.

One run has too few draws out there to tell. Runs are independent, so the mean over many has a
standard error that rests on no estimate of an effective size.
"""

import numpy as np
import pytest
from scipy import integrate, special, stats

import hastings as hs
from bench.wide.hard_targets import trials
from bench.workloads.hard import PANEL, two_decays
from invariance import LAW, unchecked
from runs import black_box
from scores import FALSE_ALARM, assert_plausible, p_value

TAILS = (0.01, 0.002)


def pooled_scores(runs):
    """Each run is an array of levels, which are uniform if it is right."""
    names = ["mean", "square", *(f"{side} {t:.1%}" for t in TAILS for side in ("lower", "upper"))]
    errors = []
    for levels in runs:
        normal = special.ndtri(np.clip(levels, 1e-16, 1 - 1e-16))
        tails = [np.mean(side < tail) - tail for tail in TAILS for side in (levels, 1 - levels)]
        errors.append([normal.mean(), np.mean(normal**2) - 1, *tails])
    with np.errstate(divide="ignore"):
        t = np.mean(errors, axis=0) / stats.sem(errors)
    return dict(
        zip(names, np.sign(t) * stats.norm.isf(stats.t.sf(abs(t), len(errors) - 1)), strict=True)
    )


def trusted_levels(law, runs, coordinates=slice(None), **options):
    """A run that says that it has not converged claims nothing, but most must converge."""
    results = (unchecked(**options, rng=seed, threads=1) for seed in range(runs))
    levels = [law.cdf(result["x"][..., coordinates]) for result in results if result.converged]
    assert len(levels) > 0.8 * runs
    return levels


def product(law, dim, runs=100):
    return {"law": law, "runs": runs, "target": hs.targets.Product(law, dim)}


CASES = {
    "normal": product(stats.norm(), 3),
    "skewed": product(LAW, 3),
    "skewed, by gradients": product(LAW, 20, runs=40),
    "skewed black box": product(LAW, 3)
    | {
        "target": black_box(lambda x: (2 * x - np.exp(x)).sum(axis=1), vectorized=True),
        "init": np.zeros(3),
    },
    "a pole": product(stats.gamma(0.7), 3),
    "an interval": product(stats.beta(2, 5), 3),
    "kinks": product(stats.laplace(), 5),
    "log-normal": product(stats.lognorm(1), 3),
}
HEAVY = {
    "t with 3 degrees": product(stats.t(3), 2, runs=400),
    "no mean": product(stats.t(1), 1),
    "no mean, jointly": product(stats.t(1), 2) | {"target": hs.targets.StudentT([0, 0], df=1)},
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name != "normal")) for name in CASES]
)
def test_light_tails_are_filled(name):
    assert_plausible(pooled_scores(trusted_levels(**CASES[name])))


@pytest.mark.slow
@pytest.mark.parametrize("name", HEAVY)
def test_heavy_tails_are_filled(name):
    assert_plausible(pooled_scores(trusted_levels(**HEAVY[name])))


class GroupSpread:
    """The posterior of the logarithm of the spread of ten centred groups, by quadrature."""

    y = np.linspace(-2.4, 2.4, 10)

    def log_density(self, x):
        log_spread, effects = x[0], x[1:]
        prior = -(log_spread**2) / 32 - 10 * log_spread
        return prior - 0.5 * np.sum(effects**2 * np.exp(-2 * log_spread) + (self.y - effects) ** 2)

    def cdf(self, x):
        grid = np.linspace(-25, 6, 6001)
        heights = stats.norm.logpdf(self.y[:, None], 0, np.hypot(1, np.exp(grid))).sum(axis=0)
        masses = integrate.cumulative_trapezoid(np.exp(heights - grid**2 / 32), initial=0)
        return np.interp(x, grid, masses / masses[-1])


@pytest.mark.slow
def test_a_deep_neck_is_filled():
    law = GroupSpread()
    options = {"target": law.log_density, "init": np.r_[0, law.y]}
    assert_plausible(pooled_scores(trusted_levels(law, 12, 0, **options)))


@pytest.mark.slow
def test_tuned_trajectories_fill_a_neck():
    options = {"target": hs.targets.Funnel(4, scale=1.5), "kernel": hs.Hamiltonian(), "ess": 5000}
    assert_plausible(pooled_scores(trusted_levels(stats.norm(0, 1.5), 120, 0, **options)))


@pytest.mark.parametrize(
    "make",
    [pytest.param(make, marks=[pytest.mark.slow] * (make is not two_decays)) for make in PANEL],
)
def test_hard_targets_are_seen_whole(make):
    """Each run's errors are about standard normal, so a right kernel fails once in 1,000."""
    errors, _ = trials(make, True, range(100, 104))
    assert len(errors) >= 3
    assert abs(errors).max() < 5.5
    assert abs(errors.mean(axis=0)).max() * len(errors) ** 0.5 < 4.8


def test_a_kernel_that_fills_heavy_tails_passes_and_its_draws_fail_once_clipped():
    kernel = hs.Independence(hs.targets.StudentT(0, 4, df=1))
    levels = trusted_levels(**HEAVY["no mean"], kernel=kernel)
    assert_plausible(pooled_scores(levels))
    clipped = [run[run < 1 - 0.0015] for run in levels]
    assert p_value(pooled_scores(clipped).values()) < FALSE_ALARM
