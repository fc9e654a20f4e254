import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import hastings as hs
from scripts import run_command

NORMAL, WALK = hs.targets.Gaussian(0), hs.RandomWalk(2)


def test_the_theory_is_loaded_on_first_use():
    script = (
        "import sys, hastings as hs; assert 'scipy' not in sys.modules;"
        "hs.theory.analyse; assert 'matplotlib' not in sys.modules"
    )
    run_command(sys.executable, "-c", script)


@pytest.mark.parametrize(
    "make",
    [
        lambda: hs.theory.analyse([[0.9, 0.1], [0.2, 0.8]]),
        lambda: hs.theory.DriftBound(0.1, 0.2, 1, 0.3),
        lambda: hs.theory.optimal_scaling(),
        lambda: hs.theory.compare_with_diffusion(dim=5, chains=20, rng=1),
        lambda: hs.theory.check_invariance(WALK, NORMAL, chains=300, rng=1),
        lambda: hs.theory.coupling_bound(NORMAL, 5, WALK, pairs=300, rng=1),
        lambda: hs.theory.unbiased_estimate(NORMAL, 5, kernel=WALK, pairs=50, rng=1),
        lambda: hs.theory.stairway_law(100),
        lambda: hs.theory.stairway_coupling(100, rng=1),
    ],
)
def test_each_result_draws_finite_lines_on_labelled_axes(make):
    ax = Figure().subplots()
    assert make().plot(ax=ax) is ax
    assert all([ax.get_xlabel(), ax.get_ylabel(), ax.lines])
    assert all(np.isfinite(line.get_xydata()).all() for line in ax.lines)


def test_a_name_in_an_axis_label_is_not_read_as_mathematics():
    target = hs.Target(lambda x: -0.5 * x[0] ** 2, names=["cost_$_per_$"])
    drift = hs.Proposal(lambda x, rng: x + 0.2, symmetric=True)
    draws = np.random.default_rng(0).normal(size=1000)
    ax = hs.theory.check_invariance(drift, target, draws, rng=1).plot(Figure().subplots())
    assert "cost_$_per_$" in ax.get_xlabel()
    ax.figure.draw_without_rendering()
