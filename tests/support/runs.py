"""A run of every kind of target and kernel, and what it means for two results to be equal."""

import contextlib
import dataclasses
import signal

import numpy as np
import pytest
import scipy.stats

import hastings as hs

quiet = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")

COV = np.array([[1, 0.8, 0], [0.8, 1, 0.3], [0, 0.3, 2]])
GAUSSIAN = hs.targets.Gaussian(np.zeros(3), COV)
Y = np.array([-2.1, -1.7, -2.6, 0.3, 1.9, 2.4, 2.2, 1.5])


def banana(x):
    return -0.5 * x[0] ** 2 - 2 * (x[1] - 0.5 * x[0] ** 2) ** 2


def bell(x):
    return -0.5 * np.sum(x**2, axis=-1)


def skewed(x):
    return np.sum(2 * np.log(x) - x) if np.all(x > 0) else -np.inf


def two_modes(x):
    return np.logaddexp(bell(x - 3), bell(x + 3))


def with_extras(x):
    return bell(x), x.sum(), {"sign": "+" if x[0] > 0 else "-"}


def with_numbers(x):
    return bell(x), x**2


def black_box(function, **options):
    return hs.Target(function, trace=False, **options)


def mixture():
    m = hs.Model()
    mu = m.latent("mu", hs.Normal(np.array([-2.0, 2.0]), sd=1))
    z = m.latent("z", hs.Categorical(p=[0.5, 0.5]), shape=len(Y))
    m.observe("y", hs.Normal(mu[z], sd=1), Y)
    m.derive("gap", mu[1] - mu[0])
    return m


def counts():
    m = hs.Model()
    sd = m.latent("sd", hs.HalfNormal(sd=1))
    effect = m.latent("effect", hs.Normal(0, sd=sd), shape=40)
    m.observe("y", hs.Poisson(log_rate=effect), np.arange(40) % 5)
    return m


def long_regression():
    m, y = hs.Model(), scipy.stats.t(3).rvs(3000, random_state=1)
    place, scale = m.latent("place", hs.Flat()), m.latent("scale", hs.HalfNormal(sd=2))
    m.observe("y", hs.Logistic(place, scale=scale), y)
    return m


def each(kernel):
    return [kernel(on=i) for i in range(3)]


def step_of(x, rng):
    return x + rng.normal(size=len(x))


def favour_the_first(history):
    return [2 + np.tanh(history.draws[..., 0].mean()), 1, 1]


def on_gaussian(kernel, **options):
    return {"target": GAUSSIAN, "kernel": kernel, **options}


RUNS = {
    "black box": {"target": black_box(banana), "init": [0.0, 1.0]},
    "hidden edges": {"target": black_box(skewed), "init": [1.0, 2.0]},
    "two modes": {"target": black_box(two_modes), "init": [[-3, -3], [3, 3], [2, 3], [-3, -2]]},
    "contest": {"target": black_box(bell), "init": np.ones(16)},
    "vectorized": {"target": black_box(bell, vectorized=True), "init": [0.0, 1.0]},
    "gradient": {"target": black_box(bell, gradient=np.negative), "init": np.ones(3)},
    "extras": {"target": hs.Target(with_extras, names=["a", "b"]), "init": [0, 1], "keep": "b"},
    "numeric extras": {"target": with_numbers, "init": [0.0, 1.0], "warmup": 0},
    "integers": {
        "target": black_box(bell, integer=[True, True, False], bounds=[(-2, 2), (-20, 20), None]),
        "init": [0, 0, 0.5],
    },
    "traced": {"target": skewed, "init": np.ones(4)},
    "builtin": {"target": hs.targets.Banana()},
    "few of many kept": {"target": hs.targets.HierarchicalNormal(Y), "keep": ["mu"], "thin": 3},
    "marginalised": {"target": mixture()},
    "labels": {
        "target": mixture(),
        "kernel": {"mu": hs.RandomWalk(), "z": hs.Gibbs()},
        "keep": ["gap"],
    },
    "delayed acceptance": {"target": long_regression()},
    "sweep": {"target": counts()},
    "fixed walk": on_gaussian(hs.RandomWalk(cov=COV), chains=5),
    "tuned walk": on_gaussian(hs.RandomWalk(adapt="scale", keep_adapting=True)),
    "learned walk": on_gaussian(hs.RandomWalk(keep_adapting=True)),
    "robust walk": on_gaussian(hs.RandomWalk(adapt="robust", keep_adapting=True), chains=4),
    "independence": on_gaussian(hs.Hastings(hs.Independence(), "barker")),
    "directional": on_gaussian(hs.Directional(keep_adapting=True)),
    "directional gibbs": on_gaussian(hs.Directional("gibbs")),
    "hamiltonian": on_gaussian(hs.Hamiltonian()),
    "langevin": on_gaussian(hs.Langevin()),
    "barker": on_gaussian(hs.BarkerProposal()),
    "slice": on_gaussian(hs.FixedScan(each(hs.Slice), "permuted")),
    "adaptive scan": on_gaussian(hs.RandomScan(each(hs.Gibbs), "adaptive", keep_adapting=True)),
    "own rule": on_gaussian(hs.RandomScan(each(hs.Gibbs), favour_the_first), thin=2),
    "own proposal": on_gaussian(hs.Proposal(step_of, symmetric=True), chains=3),
    "scipy proposal": on_gaussian(hs.Independence(scipy.stats.norm(0, 2))),
    "finite": {
        "target": hs.targets.Finite([1, 2, 3]),
        "kernel": hs.Proposal.from_matrix([[0, 0.3, 0.7], [0.5, 0, 0.5], [0.9, 0.1, 0]]),
    },
}


def short(name, **options):
    return {"warmup": 60, "draws": 20, "rng": 1} | RUNS[name] | options


def assert_same_draws(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], strict=True)
    np.testing.assert_array_equal(first.log_density, second.log_density, strict=True)
    np.testing.assert_array_equal(first.extras, second.extras, strict=True)


def assert_equal(first, second):
    assert_same_draws(first, second)
    np.testing.assert_equal(first.sample_stats, second.sample_stats)
    assert (first.evaluations, first.problems) == (second.evaluations, second.problems)
    assert first.plan.adaptation_steps == second.plan.adaptation_steps
    for ours, theirs in zip(first.plan.entries, second.plan.entries, strict=True):
        np.testing.assert_equal(vars(ours), vars(theirs))


def is_cut_short(result):
    return any("Give it more time" in problem for problem in result.problems)


def from_another_build(result):
    resumption = result._resumption
    snapshot = dataclasses.replace(resumption.snapshot, build=1, state=np.ones(9, np.uint8))
    return dataclasses.replace(
        result, _resumption=dataclasses.replace(resumption, snapshot=snapshot)
    )


@contextlib.contextmanager
def ctrl_c_after(seconds):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
