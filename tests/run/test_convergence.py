"""Both error rates of the stopping rule, and the honesty of the error bars."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from hastings.targets.prepared import Prepared
from invariance import LAW, unchecked
from posteriors import assert_mean, standard_normal
from runs import black_box


def flagged(*args, match=None, **options):
    with pytest.warns(hs.ConvergenceWarning, match=match):
        result = hs.sample(*args, rng=1, **options)
    assert not result.converged
    assert result.problems
    return result


@pytest.mark.parametrize("kernel", [None, hs.RandomWalk()])
@pytest.mark.slow
def test_intervals_cover_under_the_stopping_rule(kernel):
    target, runs = hs.targets.Product(LAW, 2), 300
    results = (hs.sample(target, kernel=kernel, rng=seed, threads=1) for seed in range(runs))
    estimates = [result.expectation(lambda x: x[..., 0]) for result in results]
    covered = sum(abs(e.value - LAW.mean()) < 1.96 * e.error for e in estimates)
    low, high = stats.binom(runs, 0.95).interval(1 - 1e-4)
    assert low <= covered <= high


@pytest.mark.parametrize(("chains", "dim"), [(1, 1), (4, 10), (16, 10), (64, 10), (8, 200)])
def test_stationary_chains_are_rarely_flagged(chains, dim):
    target = hs.targets.Gaussian(np.zeros(dim))
    results = [
        unchecked(
            target, kernel=hs.Gibbs(), chains=chains, draws=1280 // chains, warmup=1, rng=seed
        )
        for seed in range(40)
    ]
    disagreements = sum("disagree" in " ".join(result.problems) for result in results)
    assert disagreements <= stats.binom(40, 0.01).isf(1e-4)


@pytest.mark.parametrize("chains", [4, 16, 200])
def test_one_chain_in_another_mode_is_flagged(chains):
    init = np.where(np.arange(chains) == 0, 50.0, -50.0)[:, None]
    target = hs.targets.GaussianMixture([-50, 50])
    flagged(target, init, kernel=hs.RandomWalk(2.4), draws=2000, match="disagree on x")


def test_chain_that_is_only_a_little_off_is_flagged():
    shifts = {}

    def draw(x, rng):
        return rng.standard_normal() + shifts.setdefault(id(rng), 0.5 * (not shifts))

    flagged(
        standard_normal, [0], kernel=hs.Gibbs(draw), chains=4, draws=500, match="disagree|too few"
    )


def test_distant_modes_are_never_called_converged():
    target = hs.targets.GaussianMixture([[-100, 0], [100, 0]], weights=[1, 3])
    result = flagged(target, [[-100, 0], [-99, 0], [100, 1], [101, 0]], match="modes")
    assert_mean(result["x"][..., 0] > 0, 0.75)


def test_run_that_cannot_converge_stops_at_its_budget():
    target = hs.targets.GaussianMixture([-50, 50])
    result = flagged(target, kernel=hs.RandomWalk(2.4), match="budget")
    assert result["x"].nbytes < 1e6


IMPROPER = {
    "flat": (lambda x: np.zeros(len(x)), None),
    "flat in one": (lambda x: -0.5 * x[:, 0] ** 2, None),
    "rising": (lambda x: x[:, 0] - x[:, 1] ** 2, None),
    "separation": (lambda x: -np.logaddexp(0, -x[:, 0]) - x[:, 1] ** 2, None),
    "ridge": (lambda x: -0.5 * (x[:, 0] + x[:, 1]) ** 2, None),
    "slow decay": (lambda x: -np.log1p(abs(x[:, 0])) - x[:, 1] ** 2, None),
    "floor": (lambda x: np.logaddexp(-0.5 * x[:, 0] ** 2, -8) - x[:, 1] ** 2, None),
    "pole": (lambda x: -np.log(x[:, 0]) - x[:, 1] ** 2, [(0, 1), (None, None)]),
}


@pytest.mark.parametrize("name", IMPROPER)
def test_improper_target_is_never_called_converged(name):
    log_density, bounds = IMPROPER[name]
    with np.errstate(all="ignore"):
        flagged(
            black_box(log_density, bounds=bounds, vectorized=True), [0.5, 0.5], match="improper"
        )


@pytest.mark.parametrize("keep", [None, "v0"])
@pytest.mark.parametrize("place", [1, 151, 299])
def test_an_improper_tail_is_found_in_any_of_many_coordinates(place, keep):
    def log_density(x):
        return np.logaddexp(-0.5 * x**2, np.where(np.arange(300) == place, -20, -np.inf)).sum()

    target = hs.Target(log_density, names=[f"v{i}" for i in range(300)])
    options = {"kernel": hs.Slice(), "chains": 4, "warmup": 20, "draws": 10, "keep": keep}
    flagged(target, np.zeros(300), **options, match=f"beyond the draws of v{place},")


@pytest.mark.parametrize(
    "prior", [hs.Flat(), hs.Truncated(hs.Flat(), low=-9), hs.Cauchy(0, scale=1)]
)
def test_an_improper_tail_is_found_among_a_models_proper_ones(prior):
    model = hs.Model()
    model.latent("a", hs.Normal(0, sd=1), shape=299)
    b = model.latent("b", prior)
    if isinstance(prior, hs.Cauchy):
        model.factor("floor", np.log1p(b**2) + np.logaddexp(-0.5 * b**2, -20))
    else:
        model.observe("y", hs.Normal(7 * np.tanh(b / 7), sd=1), 0.0)
    options = {"kernel": {"b": hs.Slice()}, "chains": 4, "warmup": 20, "draws": 10}
    flagged(model, {"b": 0}, **options, match="beyond the draws of b")


def test_an_unused_flat_array_is_reported_as_improper():
    model = hs.Model()
    model.latent("a", hs.Normal(0, sd=1))
    model.latent("b", hs.Flat(), shape=300)
    flagged(model, chains=4, match=r"b\[\d+\].* improper")


def test_frozen_chains_are_stuck():
    start = np.ones((4, 1))
    flagged(black_box(standard_normal), start, kernel=hs.RandomWalk(1e30), draws=200, match="stuck")


def test_constant_integer_does_not_block_stopping():
    target = black_box(lambda x: -0.5 * x[0] ** 2 - 100 * (x[1] - 3) ** 2, integer=[False, True])
    result = hs.sample(target, [0, 0], rng=1)
    assert np.all(result["x"][..., 1] == 3)


@pytest.mark.parametrize("init", [None, [0, 0], [[1, 1]] * 4])
def test_reducible_gibbs_sampler_is_flagged(init):
    scan = hs.FixedScan([hs.Gibbs(on=0), hs.Gibbs(on=1)])
    flagged(hs.targets.Finite(np.eye(2)), init, kernel=scan, draws=500, match="disagree|stuck")


def test_integers_that_never_left_a_common_start_are_flagged():
    target = black_box(
        lambda x: -(x[2] ** 2) if x[0] == x[1] else -np.inf,
        integer=[True, True, False],
        bounds=[(0, 1), (0, 1), None],
    )
    scan = hs.FixedScan([hs.Gibbs(on=0), hs.Gibbs(on=1), hs.Slice(on=2)])
    flagged(target, np.zeros((4, 3)), kernel=scan, match="stuck")
    flagged(hs.targets.Finite([1, 2, 3]), [[0]] * 4, kernel=hs.RandomWalk(0.01), match="stuck")


def test_variables_that_are_not_kept_must_still_agree():
    def log_density(x):
        return np.logaddexp(standard_normal(x - [0, 50]), standard_normal(x - [0, -50]))

    target, init = black_box(log_density, names=["a", "b"]), [[0, 50], [0, 50], [0, -50], [0, -50]]
    result = flagged(target, init, kernel=hs.RandomWalk(1.5), draws=2000, keep=["a"], match="on b")
    assert result.keys() == ["a"]


def test_latent_that_is_not_stored_is_watched():
    target = hs.targets.HierarchicalNormal([1.0, 2.0, 3.0])
    frozen = hs.Hastings(hs.RandomWalk(1e30), on=0)
    scan = hs.FixedScan([hs.Gibbs(on=["A", "mu"]), hs.Gibbs(on=[1, 2]), frozen])
    flagged(target, kernel=scan, draws=500, keep=["A"], match=r"stuck: theta\[0\]")


@pytest.mark.parametrize("value", [-np.inf, np.inf, np.nan])
def test_log_density_that_is_not_finite_at_a_draw_is_flagged(value, monkeypatch, tmp_path):
    """As if completing a draw, which a model does after the run, had gone wrong."""

    def present(self, result, steps):
        log_density = result.log_density.copy()
        log_density[2, 7:8] = value
        return replace(result, log_density=log_density)

    monkeypatch.setattr(Prepared, "present", present)
    result = flagged(hs.targets.Gaussian(0), match=f"it is {value} at draw 7 of chain 2")
    result.save(tmp_path / "run")
    assert len(result.problems) == 1
    assert hs.load(tmp_path / "run").problems == result.problems


def test_short_run_is_flagged():
    flagged(
        hs.targets.Gaussian([0, 0]),
        kernel=hs.RandomWalk(0.1),
        draws=30,
        warmup=0,
        match="few|disagree",
    )


@pytest.mark.parametrize("ess", [500, 5000])
def test_run_stops_soon_after_the_requested_size(ess):
    result = hs.sample(hs.targets.Product(LAW, 3), kernel=hs.RandomWalk(), chains=4, ess=ess, rng=1)
    mixing = hs.diagnostics.mixing(result["x"])
    assert ess <= mixing.ess_bulk.min() < 2 * ess
    assert mixing.ess_tail.min() >= 0.4 * ess


def test_heavy_tailed_integrand_warns():
    result = hs.sample(hs.targets.StudentT(0, df=3), ess=4000, rng=1)
    result.expectation(lambda x: np.tanh(x))
    with pytest.warns(hs.ConvergenceWarning, match="tails"):
        result.expectation(lambda x: x**4)


@pytest.mark.parametrize("options", [{}, {"chains": 32}, {"ess": 100}, {"kernel": hs.RandomWalk()}])
def test_a_converged_run_passes_the_usual_check_of_r_hat(options):
    for seed in range(5):
        result = hs.sample(hs.targets.Gaussian(np.zeros(10), 1), rng=seed, **options)
        assert hs.diagnostics.mixing(result["x"]).r_hat.max() <= 1.01


def test_a_fixed_length_that_is_too_short_for_r_hat_is_flagged():
    target, walk = hs.targets.Gaussian(np.zeros(2), 1), hs.RandomWalk(1.7)
    with pytest.warns(hs.ConvergenceWarning, match="too short to agree.*1.01 is allowed"):
        hs.sample(target, kernel=walk, chains=32, draws=250, rng=1)
