"""A kernel for some variables leaves the others to the planner."""

import numpy as np
import pytest

import hastings as hs
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.planning.plan import Claims
from hastings.model.planning.rules import plan_for

Y = np.linspace(-2, 4, 20)
MEAN, VARIANCE = Y.sum() / 2 / (1 + len(Y) / 2), 1 / (1 + len(Y) / 2)  # Of mu.


def effects(in_a_loop=False):
    m = hs.Model()
    mu = m.latent("mu", hs.Normal(0, sd=1))
    if in_a_loop:
        theta = np.stack([m.latent(f"theta{k}", hs.Normal(mu, sd=1)) for k in range(len(Y))])
    else:
        theta = m.latent("theta", hs.Normal(mu, sd=1), shape=len(Y))
    m.observe("y", hs.Normal(theta, sd=1), Y)
    return m


def draw_mu(x, rng):
    return rng.normal(np.sum(x[1:]) / 21, 21**-0.5)


@pytest.mark.parametrize("in_a_loop", [False, True])
@pytest.mark.parametrize(
    ("kernel", "held"),
    [
        ({"mu": hs.Slice()}, 1),
        (hs.Hastings(hs.Proposal(lambda x, rng: x + rng.normal() / 2, symmetric=True), on="mu"), 1),
        (hs.RandomScan([hs.Slice(on="mu"), hs.Automatic(on="mu")]), 1),
        (hs.Gibbs(on="mu"), 21),
        (hs.Gibbs(draw_mu, on="mu"), 21),
        (hs.Slice(on=0), 21),
        (hs.RandomScan([hs.Slice(on="mu")], lambda history: [1.0]), 21),
    ],
)
def test_effects_are_marginalised_unless_a_kernel_needs_them(kernel, held, in_a_loop):
    m = effects(in_a_loop)
    result = hs.sample(m, kernel=kernel, rng=1)
    assert result._resumption.snapshot.positions.shape[1] == held
    assert result.log_density == pytest.approx(m.log_density(result))
    for power, expected in (1, MEAN), (2, VARIANCE + MEAN**2):
        estimate = result.expectation(lambda x, power=power: x["mu"] ** power)
        assert abs(estimate.value - expected) < 4.5 * estimate.error  # Fails once in 150,000.


def test_a_named_variable_is_left_out_of_its_loops_array():
    result = hs.sample(effects(in_a_loop=True), kernel={"theta3": hs.Slice()}, rng=1)
    lines = {entry.kernel: entry.on for entry in result.plan.entries}
    assert lines["Slice"] == "theta3"
    assert lines["Marginalised"].startswith("theta0, theta1, theta2, theta4")
    estimate = result.expectation("theta3")
    assert abs(estimate.value - (MEAN + Y[3]) / 2) < 4.5 * estimate.error


@pytest.mark.parametrize("form", ["centred", "scaled", "items"])
def test_a_kernel_turns_off_only_the_joint_moves_of_its_own_variable(form):
    m, group = hs.Model(), np.arange(480) % 120
    mu, t = m.latent("mu", hs.Normal(0, sd=3)), m.latent("t", hs.HalfNormal(sd=1))
    u = m.latent("u", hs.Normal(0, sd=1 if form == "scaled" else t), shape=120)
    effect = (t * u if form == "scaled" else u)[group]
    if form == "items":
        effect = effect - m.latent("v", hs.Normal(0, sd=1), shape=4)[np.arange(480) // 120]
    m.observe("y", hs.Poisson(log_rate=mu + effect), group % 7)

    def moves(*chosen):
        plan = plan_for(
            FactorGraph(m._graph, m._latents, m._terms), Claims(*[frozenset(chosen)] * 4)
        )
        return {(move.name, *move.latents) for move in plan.joint_moves}

    assert len(every := moves()) > 1
    for latent in m._latents:
        assert moves(latent) >= {move for move in every if latent not in move}
        assert not any(latent in move for move in moves(latent))


def test_a_plan_is_made_without_the_core(monkeypatch):
    m = effects()
    m.observe("k", hs.Poisson(rate=m.latent("rate", hs.Gamma(2, rate=1))), [3, 5])
    monkeypatch.setattr("hastings.graph.Program.__init__", None)
    plan = plan_for(FactorGraph(m._graph, m._latents, m._terms), Claims())
    assert plan.notes == [("Marginalised", "theta")]
    assert [[latent.name for latent in update.latents] for update in plan.updates] == [
        ["mu", "rate"]
    ]
