"""Whatever the planner proves is checked against the plain joint density, on random small models.

In these models the data `y` are latent too, with a kernel of their own. Draws from the prior are
then exact starts, and must stay exact.
"""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import hastings as hs
from hastings.graph.nodes import ancestry
from hastings.model.analysis.conditional import Conditional
from hastings.model.expressions.formula import values_at
from hastings.model.planning import interweaving, marginalise
from hastings.model.planning.conjugate import normal
from hastings.model.planning.plan import Claims, Plan
from hastings.model.rewrites.simplify import simplified
from hastings.model.rewrites.sufficient_statistics import compressed
from hastings.model.run import walks
from hastings.model.variables import places_of
from invariance import FALSE_ALARM, unchecked
from plans import never_marginalise, planned
from recipes import RECIPES, anything, bounds, built, hierarchy, long_counts, mixture, standardised
from scores import two_sample_p_value

CHAINS = 3000


def invariance_p_value(recipe, seed, marginalised=False):
    m, expected = built(recipe, seed)
    start, fresh = (m.prior_predictive(CHAINS, rng=[seed, k]) for k in range(2))
    kernel = {"y": hs.RandomWalk(scale=0.3)}
    with pytest.MonkeyPatch.context() as patch:
        if not marginalised:
            never_marginalise(patch)
        result = unchecked(m, start, kernel=kernel, draws=1, thin=5, warmup=0, rng=seed)
    assert marginalised or set(expected) <= {entry.kernel for entry in result.plan.entries}
    end = {name: result[name][:, 0] for name in result}
    assert all(np.mean(end[name] != start[name]) > 0.05 for name in end if name != "y")
    assert result.log_density[:, 0] == pytest.approx(m.log_density(end))
    tables = [
        np.column_stack([m.log_density(draws), *(draws[name].reshape(CHAINS, -1) for name in end)])
        for draws in (end, fresh)
    ]
    return two_sample_p_value(*tables)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_plan_preserves_the_joint_law(recipe, seed):
    assert invariance_p_value(recipe, seed) > FALSE_ALARM


@pytest.mark.parametrize("seed", range(25))
def test_models_of_any_structure(seed):
    assert invariance_p_value(anything, seed) > FALSE_ALARM
    m, _ = built(anything, seed)
    result = unchecked(m, draws=5, warmup=10, rng=seed, threads=1)
    assert result.log_density == pytest.approx(m.log_density(result))


@pytest.mark.parametrize("seed", range(3))
def test_a_plan_that_marginalises_preserves_the_joint_law(seed):
    assert invariance_p_value(mixture, seed, marginalised=True) > FALSE_ALARM


def test_a_walk_without_its_jacobian_is_caught(monkeypatch):
    moved = walks._moved
    monkeypatch.setattr(walks, "_moved", lambda *args: (moved(*args)[0], 0.0))
    assert invariance_p_value(bounds, 0) < FALSE_ALARM


def test_false_conjugacy_is_caught(monkeypatch):
    monkeypatch.setattr(
        "hastings.model.analysis.dependence.Dependence.degree", lambda self, node: 1.0
    )
    assert invariance_p_value(hierarchy, 0) < FALSE_ALARM


def at(m, nodes, values):
    state = np.hstack(
        [latent.state_of(np.array(values[latent.name], float)) for latent in m._latents]
    )
    return [found[0] for found in values_at(nodes, places_of(m._latents), state)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("recipe", RECIPES)
def test_local_densities_change_as_the_joint_does(recipe, seed):
    m, _ = built(recipe, seed)
    draws = m.prior_predictive(2, rng=seed)
    here, there = ({name: values[k] for name, values in draws.items()} for k in range(2))
    checked = 0
    for latent in (latent for latent in m._latents if not latent.auxiliary):
        whole = Conditional.of(m._graph, [latent], m._terms)
        for elements in whole.dependence.colours(whole.nodes(), 99):
            conditional, old, new = (
                whole.part(elements),
                here[latent.name].ravel(),
                there[latent.name].ravel(),
            )
            changed = np.tile(old, (len(elements), 1))
            changed[np.arange(len(elements)), elements] = new[elements]
            joint = m.log_density(
                here | {latent.name: changed.reshape(-1, *latent.shape)}
            ) - m.log_density(here)
            if conditional.shares is not None:
                nodes = [conditional.heights(m._graph.constant(v[elements])) for v in (old, new)]
                before, after = at(m, nodes, here)
                assert after - before == pytest.approx(joint, abs=1e-9)
                checked += 1
            if not latent.integer and (parameters := normal.parameters(conditional)):
                mean, precision = at(m, parameters, here)
                squares = (old[elements] - mean) ** 2 - (new[elements] - mean) ** 2
                assert precision * squares / 2 == pytest.approx(joint, abs=1e-9)
    assert checked >= 3


@pytest.mark.parametrize("seed", range(8))
def test_marginalising_labels_equals_the_sum_of_the_joint(seed):
    rng, m = np.random.default_rng(seed), hs.Model()
    mu = m.latent("mu", hs.Normal(0, sd=1), shape=3)
    z = m.latent("z", hs.Categorical(logit=mu * rng.normal(size=(3, 1))))
    mean = np.concatenate([mu[z[rng.integers(3, size=4)]], mu[:2]])
    m.observe("y", hs.StudentT(3, mean), rng.normal(size=6))
    (found,) = planned(m, marginalise.labels).restatements
    values = {"mu": rng.normal(size=3), "z": list(itertools.product(range(3), repeat=3))}
    (marginal,) = at(m, [found.marginal[0].node], values | {"z": [0, 0, 0]})
    expected = logsumexp(m.log_density(values)) - stats.norm.logpdf(values["mu"]).sum()
    assert marginal.item() == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_marginalising_effects_gives_the_marginal_normal(seed):
    rng, m = np.random.default_rng(seed), hs.Model()
    mu, sd = m.latent("mu", hs.Flat()), m.latent("sd", hs.Flat())
    theta = m.latent("theta", hs.Normal(mu, sd=sd), shape=4)
    groups, x, y = rng.integers(4, size=7), rng.choice([0, 1, -2], 7), rng.normal(size=7)
    m.observe("y", hs.Normal(theta[groups] * x + 1, sd=0.5), y)
    (found,) = planned(m, marginalise.normal_effects).restatements
    design, gaps = np.eye(4)[groups] * x[:, None], []
    for a, b in rng.uniform(0.5, 2, (3, 2)):
        law = stats.multivariate_normal(a * x + 1, b**2 * design @ design.T + np.eye(7) / 4)
        (marginal,) = at(m, [found.marginal[0].node], {"mu": a, "sd": b, "theta": np.zeros(4)})
        gaps.append(marginal.item() - law.logpdf(y))
    assert np.ptp(gaps) < 1e-9


@pytest.mark.parametrize("seed", range(10))
def test_sufficient_statistics_keep_the_value_even_far_from_zero(seed):
    rng, m = np.random.default_rng(seed), hs.Model()
    mu, sd = m.latent("mu", hs.Flat(), shape=3), m.latent("sd", hs.Flat())
    groups, offset = rng.permutation(60) % 3, 10.0 ** rng.integers(9)
    mean = [mu[groups], mu[0]][seed % 2]
    m.observe("y", hs.Normal(mean, sd=sd), offset + rng.normal(size=60))
    m.observe("k", hs.Poisson(log_rate=rng.normal(size=60) - sd), rng.poisson(2, 60))
    g, values = m._graph, {"mu": offset + rng.normal(size=3), "sd": rng.uniform(0.5, 2)}
    (total,) = simplified(g, g.total(g.sum(term.node) for term in m._terms))
    total = compressed(g, total, lambda n: not n.constant)
    assert max(node.size for node in ancestry([total])) <= 3
    assert at(m, [total], values)[0].item() == pytest.approx(m.log_density(values), abs=1e-5)


def errors_of_joint_moves(recipe, seed):
    """Along each move, its own density must change as the joint does, with the Jacobian."""
    m, _ = built(recipe, seed)
    g = m._graph
    here = {name: values[0] for name, values in m.prior_predictive(1, rng=seed).items()}
    plan = Plan.of(planned(m).model, Claims(moved=frozenset(m._latents[-1:])))
    errors = []
    for child in plan.free:
        for _, conditional, lead in interweaving.moves_with(plan, child):
            (present,) = at(m, [conditional.present], here)
            value = g.constant(present + 0.01)
            nodes = [write.node for write in conditional.written(value)]
            first, second = at(m, nodes, here)
            slopes = at(m, nodes, here | {child.name: here[child.name] + 1})[1] - second
            there = here | {lead.name: first.reshape(lead.shape), child.name: second}
            joint = m.log_density(there) - m.log_density(here) + np.log(slopes).sum()
            before, after = (
                sum(
                    part.sum()
                    for part in at(m, list(map(conditional.at(v), conditional.nodes())), here)
                )
                for v in (conditional.present, value)
            )
            errors.append(abs(after - before - joint))
    return errors


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("recipe", [hierarchy, standardised, long_counts])
def test_joint_moves_follow_the_joint_density(recipe, seed):
    assert max(errors_of_joint_moves(recipe, seed)) < 1e-9


def test_interweaving_about_the_wrong_centre_is_caught(monkeypatch):
    right = interweaving.location_and_scale

    def off_centre(latent):
        return [latent.prior.value.graph.scalar(2.0), right(latent)[1]] if right(latent) else []

    monkeypatch.setattr(interweaving, "location_and_scale", off_centre)
    assert max(errors_of_joint_moves(long_counts, 0)) > 1e-9
