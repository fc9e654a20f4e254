"""What kernels report of each draw. `runs.assert_equal` holds it to pauses, threads and files."""

import pickle

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from runs import (
    GAUSSIAN,
    assert_equal,
    bell,
    from_another_build,
    quiet,
    short,
)

pytest_plugins = ["files"]
pytestmark = quiet
ACCEPTANCE = {"acceptance_rate"}
ALL = {"acceptance_rate", "diverging", "energy"}
# Its trajectories often diverge.
FUNNEL = {"target": hs.targets.Funnel(3), "kernel": hs.Hamiltonian(0.7, 6), "warmup": 0, "rng": 1}


def tuned(result):
    return {name: value.item(0) for name, value in result.plan.entries[0].values.items()}


def assert_mean(values, expected):
    """False alarms are under 1 in 100,000."""
    estimate = hs.diagnostics.mean(np.asarray(values, float))
    assert abs(estimate.value - expected) < 4.5 * estimate.error


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("black box", ACCEPTANCE),
        ("fixed walk", ACCEPTANCE),
        ("learned walk", ACCEPTANCE),
        ("directional", ACCEPTANCE),
        ("barker", ACCEPTANCE),
        ("traced", ALL),
        ("hamiltonian", ALL),
        ("langevin", ALL),
        ("delayed acceptance", ACCEPTANCE),
        ("sweep", ACCEPTANCE),
        ("slice", set()),
        ("adaptive scan", set()),
        ("few of many kept", set()),
    ],
)
def test_a_kernel_stores_what_it_declares(name, expected):
    result = hs.sample(**short(name))
    assert result.sample_stats.keys() == expected
    for key, values in result.sample_stats.items():
        assert values.shape == result.log_density.shape
        assert values.dtype == (bool if key == "diverging" else float)
        assert np.isfinite(values).all()
    rates = result.sample_stats.get("acceptance_rate", np.zeros(1))
    assert ((rates >= 0) & (rates <= 1)).all()


def test_acceptance_is_the_probability_of_each_move_that_was_made():
    result = hs.sample(GAUSSIAN, kernel=hs.RandomWalk(1.0), chains=11, draws=200, rng=1)
    rates, rise = result.sample_stats["acceptance_rate"], np.diff(result.log_density)
    moved = rise != 0
    assert rates[:, 1:][moved] == pytest.approx(np.exp(np.minimum(rise[moved], 0)))
    assert (rates[:, 1:][~moved] < 1).all()
    assert rates.mean() == pytest.approx(tuned(result)["acceptance"])


@pytest.mark.parametrize(
    ("scan", "share"), [(hs.FixedScan, 1), (hs.RandomScan, 1 / 2)], ids=["fixed", "random"]
)
def test_a_step_with_no_proposal_counts_as_accepted(scan, share):
    kernel = scan([hs.Hastings(hs.RandomWalk(2.0), on=0), hs.Gibbs(on=1)])
    result = hs.sample(hs.targets.Gaussian([0, 0]), kernel=kernel, draws=2000, rng=1)
    # A walk of scale s on a standard normal accepts (2 / pi) arctan(2 / s).
    assert_mean(result.sample_stats["acceptance_rate"], 1 - share / 2)


def test_divergences_are_those_of_the_plan_and_leave_the_chain_where_it_was():
    result = hs.sample(**FUNNEL, chains=11, draws=500)
    diverging = result.sample_stats["diverging"]
    assert diverging.sum() == tuned(result)["divergences"] > 20
    assert not result.sample_stats["acceptance_rate"][diverging].any()
    assert not np.diff(result.log_density)[diverging[:, 1:]].any()


def test_energy_is_that_of_the_end_of_the_trajectory():
    """One leapfrog step on a standard normal, whose momentum follows from its two ends."""
    size = 1.2
    result = hs.sample(hs.targets.Gaussian(0), kernel=hs.Hamiltonian(size, 1), draws=200, rng=1)
    x, y = result["x"][:, :-1, 0], result["x"][:, 1:, 0]
    momentum = (y - x) / size - size * y / 2
    kinetic = (result.sample_stats["energy"] + result.log_density)[:, 1:]
    assert kinetic[x != y] == pytest.approx(momentum[x != y] ** 2 / 2, abs=1e-9)


KERNELS = {
    "default": None,
    "alone": hs.Hamiltonian(),
    "then a walk": hs.FixedScan([hs.Hamiltonian(), hs.RandomWalk(0.5)]),
    "seldom": hs.RandomScan([hs.Hamiltonian(), hs.RandomWalk(1.0)], [0.1, 0.9]),
    "in blocks": hs.RandomScan([hs.Hastings(hs.Hamiltonian(), on=block) for block in ([2, 0], 1)]),
}


@pytest.mark.parametrize("kernel", KERNELS)
def test_energy_is_a_potential_and_an_independent_momentum_at_every_draw(kernel):
    target = hs.Target(
        lambda x: 2 * np.log(x[2]) - x[2] + bell(x[:2]), bounds=[None, None, (0, None)]
    )
    result = hs.sample(target, np.ones(3), kernel=KERNELS[kernel], draws=2000, rng=1)
    height = result.log_density + np.log(result["x"][..., 2])  # Trajectories move its logarithm.
    kinetic = result.sample_stats["energy"] + height
    assert (kinetic > 0).all()
    for level in 0.1, 0.5, 0.9:
        assert_mean(kinetic < stats.gamma(3 / 2).ppf(level), level)
    assert_mean((kinetic - 3 / 2) * (height - height.mean()), 0)
    assert np.diff(result.sample_stats["energy"]).all()


def test_trajectories_on_an_approximation_give_energies_of_the_target():
    m, y = hs.Model(), stats.t(3).rvs(3000, random_state=1)
    b = m.latent("b", hs.Normal(0, sd=1), shape=4)
    m.observe("y", hs.Logistic(b[0], scale=np.exp(b[1:].sum())), y)
    result = hs.sample(m, draws=500, rng=1)
    assert {"Delayed acceptance", "Hamiltonian"} <= {entry.kernel for entry in result.plan.entries}
    kinetic = result.sample_stats["energy"] + result._resumption.state_log_density
    assert_mean(kinetic, 4 / 2)


def assert_thinned(thinned, whole):
    """The first draw is left out, since halving may have dropped some of its steps."""
    thin, steps = thinned.plan.thin, np.array(thinned._resumption.steps)[1:] - 1
    np.testing.assert_array_equal(thinned["x"][:, 1:], whole["x"][:, steps])
    since = {k: v[:, steps[:, None] - np.arange(thin)] for k, v in whole.sample_stats.items()}
    found = {key: values[:, 1:] for key, values in thinned.sample_stats.items()}
    assert found["acceptance_rate"] == pytest.approx(since["acceptance_rate"].mean(axis=-1))
    np.testing.assert_array_equal(found["diverging"], since["diverging"].any(axis=-1))
    np.testing.assert_array_equal(found["energy"], since["energy"][..., 0])
    assert 0 < found["diverging"].mean() < 1


def test_thinning_takes_in_the_steps_between_draws():
    assert_thinned(hs.sample(**FUNNEL, draws=100, thin=7), hs.sample(**FUNNEL, draws=700))


def test_halving_does_too_and_the_checkpoint_follows(path):
    first = hs.sample(**FUNNEL, draws=101, checkpoint=path)
    halved = first.extend(ess=100, checkpoint=path)
    assert halved.plan.thin >= 4
    assert_thinned(halved, hs.sample(**FUNNEL, draws=halved._resumption.last_step))
    assert_equal(hs.load(path), halved)


def test_warm_up_leaves_no_mark_on_the_first_draw():
    options = {"target": GAUSSIAN, "kernel": hs.RandomWalk(9.0), "rng": 1}
    result = hs.sample(**options, warmup=1001, draws=30)
    assert result.plan.thin == 1
    assert result.sample_stats["acceptance_rate"].mean() == pytest.approx(
        tuned(result)["acceptance"]
    )


def test_another_build_keeps_the_statistics_of_earlier_draws():
    first = hs.sample(**short("hamiltonian"))
    with pytest.warns(UserWarning, match="another build"):
        longer = from_another_build(first).extend(draws=5)
    for key in ALL:
        np.testing.assert_array_equal(longer.sample_stats[key][:, :-5], first.sample_stats[key])
        assert np.isfinite(longer.sample_stats[key]).all()


def test_a_pickle_has_them_and_an_older_one_opens():
    result = hs.sample(**short("hamiltonian"))
    assert_equal(pickle.loads(pickle.dumps(result)), result)
    del vars(result)["sample_stats"]
    assert pickle.loads(pickle.dumps(result)).sample_stats == {}
