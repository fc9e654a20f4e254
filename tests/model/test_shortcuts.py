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
from hastings.model import conjugacy, moves, walks
from hastings.model.blocks import Block
from hastings.model.expressions import values_at
from hastings.model.parts import places_of
from hastings.model.planner import Planner
from hastings.model.statistics import compressed
from hastings.model.summing import sum_out
from invariance import FALSE_ALARM, unchecked

CHAINS = 3000


def scrambled(x, rng, size=6):
    """A random affine function of a vector, of the kinds that mislead a search for conjugacy."""
    n = len(x)
    x = [x, x[::-1], np.roll(x, 1), np.concatenate([x[1:], x[:1]]), np.cumsum(x)][rng.integers(5)]
    x = x[rng.integers(n, size=size)]
    if rng.random() < 0.3:
        x = np.where(rng.random(size) < 0.7, x, 0.5)
    return x * np.append(1.0, rng.choice([1, 0, -2, 0.5], size - 1)) + rng.choice([0, 1.5])


def hierarchy(m, rng):
    mu, tau = m.latent("mu", hs.Normal(1, sd=1)), m.latent("tau", hs.Gamma(3, rate=2))
    theta = m.latent("theta", hs.Normal(mu, precision=tau), shape=14)
    variance = m.latent("variance", hs.InverseGamma(4, scale=3))
    m.latent("y", hs.Normal(scrambled(theta, rng, 20), variance=variance * rng.uniform(1, 2, 20)))
    return "Conjugate gamma", "Interweaving (Conjugate normal)", "Interweaving (Metropolis)"


def regression(m, rng):
    a, b = (
        m.latent("a", hs.Normal(0, sd=1)),
        m.latent("b", hs.MultivariateNormal([1, 0, 0], cov=np.eye(3) + 0.5)),
    )
    sd = m.latent("sd", hs.Gamma(4, rate=4), shape=2)
    x = np.column_stack([np.ones(6), rng.normal(size=(6, 2))])
    m.latent("y", hs.Normal(a + x @ b + scrambled(b, rng), sd=sd[rng.permutation(6) % 2]))
    m.latent("k", hs.Poisson(rate=2), shape=2)
    return "Joint normal", "Metropolis"


def counts(m, rng):
    rate = m.latent("rate", hs.Exponential(rate=0.5))
    each = m.latent("each", hs.Gamma(2, rate=rate), shape=3)
    switch = m.latent("switch", hs.DiscreteUniform(low=-2, high=6))
    mean = np.where(np.arange(6) < switch, each[rng.integers(3, size=6)] * rng.uniform(1, 2, 6), 2)
    m.latent("y", hs.Exponential(rate=mean))
    return "Conjugate gamma", "Enumeration"


def proportions(m, rng):
    p = m.latent("p", hs.Beta(2, rng.uniform(1, 3, 3)))
    weights = m.latent("weights", hs.Dirichlet([1, 2, 0.7]))
    z = m.latent("z", hs.Categorical(p=weights), shape=4)
    m.latent("y", hs.Binomial(n=rng.integers(1, 9, 4), p=p[::-1][z]))
    return "Conjugate beta", "Conjugate Dirichlet", "Enumeration"


def mixture(m, rng):
    mu, tau = (
        m.latent("mu", hs.Normal([-1, 1], sd=1)),
        m.latent("tau", hs.Gamma(3, rate=3), shape=2),
    )
    z = m.latent("z", hs.Bernoulli(logit=rng.normal(size=4)))
    rows = rng.integers(4, size=6)
    m.latent("y", hs.Normal(mu[z[rows]], precision=tau[z[rows]]))
    return "Conjugate normal", "Conjugate gamma", "Enumeration"


def hidden_chain(m, rng):
    table = m.latent("table", hs.Dirichlet([1, 2]), shape=(2, 2))
    z = [m.latent("z0", hs.Bernoulli(p=0.3))]
    for t in range(1, 4):
        z.append(m.latent(f"z{t}", hs.Categorical(p=table[z[-1], :])))
    m.latent("y", hs.Normal(hs.constant(rng.normal(0, 2, 2))[np.stack(z)], sd=1))
    return "Conjugate Dirichlet", "Enumeration"


def lattice(m, rng):
    x, z = m.latent("x", hs.Laplace(0, scale=1), shape=12), m.latent("z", hs.Bernoulli(p=0.4), 12)
    m.latent("y", hs.Normal(np.diff(x) + rng.uniform(1, 2) * z[1:] * z[:-1], sd=0.7))
    return "Metropolis", "Enumeration in 2 colours"


def mixed_effects(m, rng):
    a, sd = m.latent("a", hs.Normal(0, sd=1), shape=2), m.latent("sd", hs.Uniform(low=0.2, high=2))
    b, group = m.latent("b", hs.Normal(0, sd=sd), shape=13), np.arange(26) // 2
    predictor = a[0] + a[1] * rng.normal(size=13)[group] + b[group]
    m.latent("y", hs.Normal(predictor, sd=1))
    return "Recentring (Joint normal)", "Interweaving (Metropolis)"


def standardised(m, rng):
    a, tau = m.latent("a", hs.Normal(0, sd=1)), m.latent("tau", hs.Gamma(3, rate=2))
    effects = m.latent("standard", hs.StudentT(5), shape=13) * (1 / np.sqrt(tau))
    m.latent("y", hs.Normal(a + effects[rng.permutation(52) % 13], sd=1))
    return "Recentring (Metropolis)", "Interweaving (Metropolis)"


def long_counts(m, rng):
    """Long enough for walks to work on sufficient statistics."""
    sd = m.latent("sd", hs.Uniform(low=0.2, high=1))
    b = m.latent("b", hs.Normal(0, sd=sd), shape=4)
    m.latent("y", hs.Poisson(log_rate=rng.normal(size=40) + b[rng.permutation(40) % 4]))
    return "Metropolis", "Interweaving (Metropolis)"


def selection(m, rng):
    included = m.latent("included", hs.Bernoulli(p=rng.uniform(0.2, 0.7, 3)))
    effects = m.latent("effects", hs.Normal(rng.normal(size=3), sd=rng.uniform(0.5, 2, 3)))
    tau, x = m.latent("tau", hs.Gamma(3, rate=2)), rng.normal(size=(5, 3)) + 1
    m.latent("y", hs.Normal(0.5 + x @ (effects * included), precision=tau))
    return "Indicators with their effects", "Conjugate gamma"


def bounds(m, rng):
    low, high = np.array([0, -np.inf, -1, -np.inf]), np.array([np.inf, 1, 2, np.inf])
    x = m.latent("x", hs.Truncated(hs.Normal(rng.normal(size=4), sd=1), low=low, high=high))
    shifted = m.latent("shifted", hs.Gamma(3, rate=2), shape=4)
    n = m.latent("n", hs.Poisson(rate=3), shape=4)
    m.latent("y", hs.Normal(x + n, precision=shifted + 1))
    return ("Metropolis",)


RECIPES = [
    hierarchy,
    regression,
    counts,
    proportions,
    mixture,
    hidden_chain,
    lattice,
    mixed_effects,
    standardised,
    long_counts,
    selection,
    bounds,
]


def built(recipe, seed):
    m = hs.Model()
    return m, recipe(m, np.random.default_rng(seed))


def invariance_p_value(recipe, seed):
    m, expected = built(recipe, seed)
    start, fresh = (m.prior_predictive(CHAINS, rng=[seed, k]) for k in range(2))
    kernel = {"y": hs.RandomWalk(scale=0.3)}
    result = unchecked(m, start, kernel=kernel, draws=1, thin=5, warmup=0, rng=seed)
    assert set(expected) <= {entry.kernel for entry in result.plan.entries}
    end = {name: result[name][:, 0] for name in result}
    assert all(np.mean(end[name] != start[name]) > 0.05 for name in end if name != "y")
    assert result.log_density[:, 0] == pytest.approx(m.log_density(end))
    tables = [
        np.column_stack([m.log_density(draws), *(draws[name].reshape(CHAINS, -1) for name in end)])
        for draws in (end, fresh)
    ]
    p_values = stats.ks_2samp(*tables, method="asymp").pvalue
    return p_values.min() * len(p_values)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_plan_preserves_the_joint_law(recipe, seed):
    assert invariance_p_value(recipe, seed) > FALSE_ALARM


def test_a_walk_without_its_jacobian_is_caught(monkeypatch):
    moved = walks._moved
    monkeypatch.setattr(walks, "_moved", lambda *args: (moved(*args)[0], 0.0))
    assert invariance_p_value(bounds, 0) < FALSE_ALARM


def test_false_conjugacy_is_caught(monkeypatch):
    monkeypatch.setattr("hastings.model.dependence.Dependence.degree", lambda self, node: 1.0)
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
        whole = Block.of(m._graph, [latent], m._terms)
        for elements in whole.dependence.colours(whole.nodes(), 99):
            block, old, new = (
                whole.part(elements),
                here[latent.name].ravel(),
                there[latent.name].ravel(),
            )
            changed = np.tile(old, (len(elements), 1))
            changed[np.arange(len(elements)), elements] = new[elements]
            joint = m.log_density(
                here | {latent.name: changed.reshape(-1, *latent.shape)}
            ) - m.log_density(here)
            if block.shares is not None:
                nodes = [block.heights(m._graph.constant(v[elements])) for v in (old, new)]
                before, after = at(m, nodes, here)
                assert after - before == pytest.approx(joint, abs=1e-9)
                checked += 1
            if not latent.integer and (parameters := conjugacy.normal_parameters(block)):
                mean, precision = at(m, parameters, here)
                squares = (old[elements] - mean) ** 2 - (new[elements] - mean) ** 2
                assert precision * squares / 2 == pytest.approx(joint, abs=1e-9)
    assert checked >= 3


@pytest.mark.parametrize("seed", range(8))
def test_summing_out_labels_equals_the_sum_of_the_joint(seed):
    rng, m = np.random.default_rng(seed), hs.Model()
    mu = m.latent("mu", hs.Normal(0, sd=1), shape=3)
    z = m.latent("z", hs.Categorical(logit=mu * rng.normal(size=(3, 1))))
    mean = np.concatenate([mu[z[rng.integers(3, size=4)]], mu[:2]])
    m.observe("y", hs.StudentT(3, mean), rng.normal(size=6))
    (summed,) = sum_out(m._graph, m._latents, m._terms)
    values = {"mu": rng.normal(size=3), "z": list(itertools.product(range(3), repeat=3))}
    (marginal,) = at(m, [summed.marginal.node], values | {"z": [0, 0, 0]})
    expected = logsumexp(m.log_density(values)) - stats.norm.logpdf(values["mu"]).sum()
    assert marginal.item() == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_summing_out_effects_gives_the_marginal_normal(seed):
    rng, m = np.random.default_rng(seed), hs.Model()
    mu, sd = m.latent("mu", hs.Flat()), m.latent("sd", hs.Flat())
    theta = m.latent("theta", hs.Normal(mu, sd=sd), shape=4)
    groups, x, y = rng.integers(4, size=7), rng.choice([0, 1, -2], 7), rng.normal(size=7)
    m.observe("y", hs.Normal(theta[groups] * x + 1, sd=0.5), y)
    (summed,) = sum_out(m._graph, m._latents, m._terms)
    design, gaps = np.eye(4)[groups] * x[:, None], []
    for a, b in rng.uniform(0.5, 2, (3, 2)):
        law = stats.multivariate_normal(a * x + 1, b**2 * design @ design.T + np.eye(7) / 4)
        (marginal,) = at(m, [summed.marginal.node], {"mu": a, "sd": b, "theta": np.zeros(4)})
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
    total = compressed(g, g.total(g.sum(term.node) for term in m._terms), lambda n: not n.constant)
    assert max(node.size for node in ancestry([total])) <= 3
    assert at(m, [total], values)[0].item() == pytest.approx(m.log_density(values), abs=1e-5)


def errors_of_joint_moves(recipe, seed):
    """Along each move, its own density must change as the joint does, with the Jacobian."""
    m, _ = built(recipe, seed)
    g, latents = m._graph, dict.fromkeys(m._latents[:-1])
    here = {name: values[0] for name, values in m.prior_predictive(1, rng=seed).items()}
    planner, errors = Planner(g, m._latents, m._terms), []
    for child in latents:
        for _, block, lead in planner._moves_with(child, latents):
            (present,) = at(m, [block.present], here)
            value = g.constant(present + 0.01)
            nodes = [write.node for write in block.written(value)]
            first, second = at(m, nodes, here)
            slopes = at(m, nodes, here | {child.name: here[child.name] + 1})[1] - second
            there = here | {lead.name: first.reshape(lead.shape), child.name: second}
            joint = m.log_density(there) - m.log_density(here) + np.log(slopes).sum()
            before, after = (
                sum(part.sum() for part in at(m, list(map(block.at(v), block.nodes())), here))
                for v in (block.present, value)
            )
            errors.append(abs(after - before - joint))
    return errors


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("recipe", [hierarchy, standardised, long_counts])
def test_joint_moves_follow_the_joint_density(recipe, seed):
    assert max(errors_of_joint_moves(recipe, seed)) < 1e-9


def test_interweaving_about_the_wrong_centre_is_caught(monkeypatch):
    right = moves.location_and_scale

    def off_centre(latent):
        return [latent.prior.value.graph.scalar(2.0), right(latent)[1]] if right(latent) else []

    monkeypatch.setattr(moves, "location_and_scale", off_centre)
    assert max(errors_of_joint_moves(long_counts, 0)) > 1e-9
