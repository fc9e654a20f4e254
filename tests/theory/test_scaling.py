import math

import numpy as np
import pytest
from scipy import optimize, special, stats

import hastings as hs
from hastings import theory
from invariance import unchecked

LAWS = {"normal": stats.norm(), "logistic": stats.logistic(), "t": stats.t(5)}


@pytest.mark.parametrize(
    ("name", "expected", "rate_on_line"),
    [
        ("normal", [1, 2.381202, 1.325733, 2.456282, 1 / 16, 1.650302, 2.42640], 0.43886),
        ("logistic", [1 / 3, 4.124364, 3.977199, 4.254406, 1 / 180, 2.470334, 4.89573], 0.38441),
        ("t", [3 / 4, 2.749576, 1.767644, 2.836270, 0.0798047, 1.584427, 3.73072], 0.34885),
    ],
)
def test_best_scales_of_three_laws(name, expected, rate_on_line):
    law = LAWS[name]
    information, roughness = theory.fisher_information(law), theory.langevin_information(law)
    walk, barker = (theory.optimal_scaling(information, rule) for rule in ("metropolis", "barker"))
    langevin, line = theory.optimal_scaling(roughness, "langevin"), theory.best_walk_on_line(law)
    found = information, walk.scale, walk.speed, barker.scale, roughness, langevin.scale, line.scale
    assert found == pytest.approx(expected, rel=3e-6)
    rates = walk.acceptance_rate, barker.acceptance_rate, langevin.acceptance_rate
    assert rates == pytest.approx([0.233810, 0.158956, 0.574236], abs=1e-6)
    assert barker.speed * information == pytest.approx(0.959032, abs=1e-6)
    assert line.acceptance_rate == pytest.approx(rate_on_line, abs=1e-5)


def test_metropolis_has_a_closed_form_and_a_flat_optimum():
    best, scales = theory.optimal_scaling(), np.array([1e-3, 0.5, 2, 6, 12])
    assert best.acceptance_at(scales) == pytest.approx(2 * special.ndtr(-scales / 2), rel=1e-9)
    kept = best.speed_at(-2 * special.ndtri(np.array([0.1, 0.15, 0.4, 0.5]) / 2)) / best.speed
    assert kept == pytest.approx([0.82, 0.94, 0.85, 0.69], abs=0.005)
    assert best.step_size(100) == pytest.approx(best.scale / 10)
    assert theory.optimal_scaling(1 / 16, "langevin").step_size(64) == pytest.approx(0.825151)


def test_a_lazy_rule_keeps_the_scale_and_halves_the_speed():
    lazy = theory.optimal_scaling(acceptance=lambda r: min(1, r) / 2)
    assert (lazy.scale, 2 * lazy.speed) == pytest.approx((2.381202, 1.325733))


@pytest.mark.parametrize(
    ("dim", "rate", "jump", "scale"),
    [
        (1, 0.44491, 0.74403, 5.1939),
        (2, 0.35615, 0.94981, 3.3703),
        (5, 0.28746, 1.14393, 2.7061),
        (10, 0.26153, 1.22822, 2.5332),
        (50, 0.23967, 1.30506, 2.4094),
        (100, 0.23686, 1.31532, 2.3947),
    ],
)
def test_finite_dimensions(dim, rate, jump, scale):
    assert theory.normal_walk(dim, 2.38)[1:] == pytest.approx((rate, jump), abs=1e-5)
    found = optimize.brentq(lambda s: theory.normal_walk(dim, s).acceptance_rate - 0.234, 1, 9)
    assert found == pytest.approx(scale, abs=1e-4)


@pytest.mark.parametrize(
    ("law", "bounds", "expected"),
    [
        (stats.norm(1e4, 1e-2), None, 1e4),
        (stats.cauchy(scale=1e6), None, 0.5e-12),
        (stats.laplace(3), None, 1),
        (stats.gamma(5), None, 1 / 3),
        (stats.beta(4, 4), None, 42),
        (lambda x: 7 + 2 * x - math.exp(x), None, 2),
        (lambda x: 4 * math.log(-x) + x, (None, 0), 1 / 3),
    ],
)
def test_fisher_information(law, bounds, expected):
    assert theory.fisher_information(law, bounds) == pytest.approx(expected, rel=1e-4, abs=0)


@pytest.mark.parametrize(
    ("name", "acceptance", "rate", "jump"),
    [
        ("normal", "metropolis", 0.2365, 1.315),
        ("logistic", "metropolis", 0.2368, 3.950),
        ("t", "metropolis", 0.2375, 1.760),
        ("normal", "barker", 0.161, 0.952),
    ],
)
def test_the_walk_is_near_its_diffusion(name, acceptance, rate, jump):
    """Each tolerance is over 3.3 standard errors: a false alarm in under 1 run in 500."""
    found = theory.compare_with_diffusion(
        LAWS[name], acceptance=acceptance, chains=10_000, time=0.02, rng=1
    )
    assert found.acceptance_rate.value == pytest.approx(rate, abs=0.006)
    assert found.speed.value == pytest.approx(jump, rel=0.02)
    assert found.limit_speed == pytest.approx(jump, rel=0.01)


@pytest.mark.parametrize(("name", "rate"), [("normal", 0.573), ("logistic", 0.594), ("t", 0.589)])
def test_langevin_at_its_best_scale_in_a_thousand_dimensions(name, rate):
    """The tolerance is four standard errors."""
    law, dim = LAWS[name], 1000
    step = theory.optimal_scaling(theory.langevin_information(law), "langevin").step_size(dim)
    starts, target = law.rvs(size=(2000, dim), random_state=1), hs.targets.Product(law, dim)
    result = unchecked(target, starts, kernel=hs.Langevin(step), draws=3, warmup=0, rng=1)
    path = np.column_stack([starts[:, 0], result["x"][..., 0]])
    assert np.mean(np.diff(path) != 0) == pytest.approx(rate, abs=0.027)


@pytest.mark.parametrize("name", ["normal", "t"])
def test_autocorrelation_is_that_of_the_diffusion(name):
    found = theory.compare_with_diffusion(LAWS[name], chains=1000, rng=2)
    assert found.autocorrelation.value == pytest.approx(found.limit_autocorrelation, abs=0.025)
    if name == "normal":
        assert found.limit_autocorrelation[found.times == 1] == pytest.approx(0.5154, abs=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.optimal_scaling(0), "information"),
        (lambda: theory.optimal_scaling(1, "gibbs"), "acceptance"),
        (lambda: theory.optimal_scaling(1, lambda r: min(1, r * r)), "balanced"),
        (lambda: theory.fisher_information(stats.uniform()), "continuous"),
        (lambda: theory.fisher_information(stats.expon()), "continuous"),
        (lambda: theory.fisher_information(lambda x: 0.0), "continuous"),
        (lambda: theory.fisher_information(stats.gamma(2)), "infinite"),
        (lambda: theory.langevin_information(stats.laplace()), "corner"),
        (lambda: theory.best_walk_on_line(stats.gumbel_r()), "symmetric"),
        (lambda: theory.best_walk_on_line(stats.cauchy()), "heavy"),
        (lambda: theory.compare_with_diffusion(stats.cauchy()), "variance"),
        (lambda: theory.compare_with_diffusion(dim=10**5), "limit"),
    ],
)
def test_what_the_theory_does_not_cover_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
