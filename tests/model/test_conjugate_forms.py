"""Each conjugate form differs from its term by a constant, along any variable that it accepts."""

import inspect
from importlib import import_module

import numpy as np
import pytest

import hastings as hs
from hastings.model.expressions.formula import values_at
from hastings.model.expressions.substitution import leaves
from hastings.model.planning.conjugate import FAMILIES
from hastings.model.planning.conjugate.forms import as_nodes
from hastings.model.variables import places_of

MEANINGS = {
    "normal": lambda u, a, b, offset: -a * u**2 / 2,
    "gamma": lambda u, a, b, offset: (a + offset) * np.log(u) - b * u,
    "beta": lambda u, a, b, offset: (a + offset) * np.log(u) + (b + offset) * np.log1p(-u),
    "dirichlet": lambda u, a, b, offset: (a + offset) * np.log(u),
}


def every_distribution():
    """Each parameter and each value is a variable."""
    m = hs.Model()
    real = m.latent("real", hs.Normal(0, sd=1), shape=3)
    first, second = (m.latent(name, hs.Gamma(9, rate=3), shape=3) for name in ("first", "second"))
    chance = m.latent("chance", hs.Beta(3, 3), shape=3)
    count = m.latent("count", hs.DiscreteUniform(low=10, high=20), shape=3)
    shares = m.latent("shares", hs.Dirichlet(first))
    matrix = m.latent("matrix", hs.Wishart(6, scale=np.eye(3)))
    laws = [
        *(hs.Normal(real, sd=first), hs.Normal(real, precision=first)),
        *(hs.LogNormal(real, variance=first), hs.Laplace(real, scale=first)),
        *(hs.MultivariateNormal(real, cov=matrix), hs.MultivariateNormal(real, precision=matrix)),
        *(hs.Gamma(first, rate=second), hs.Gamma(first, scale=second), hs.Exponential(rate=first)),
        *(hs.InverseGamma(first, scale=second), hs.Poisson(rate=first), hs.Beta(first, second)),
        *(hs.Uniform(low=0, high=1), hs.Uniform(low=0, high=1 + first), hs.Bernoulli(p=chance)),
        *(hs.Binomial(n=count + 20, p=chance / 5), hs.NegativeBinomial(n=first, p=chance)),
        *(hs.Geometric(p=chance), hs.Categorical(p=shares)),
    ]
    for k, law in enumerate(laws):
        m.latent(f"x{k}", law, shape=3)
    m.observe("counts", hs.Multinomial(n=6, p=shares), [1, 2, 3])
    draws = m.prior_predictive(2, rng=1)
    m.latent("half", hs.Truncated(hs.Flat(), low=0))
    m.factor("log", np.log(shares))
    return m, draws | {"half": np.array([1.0, 2.0])}


def errors_of(family, meaning):
    """And the lines of the family's source that gave the forms."""
    m, draws = every_distribution()
    g, errors, lines = m._graph, [], set()
    here, there = np.hstack([v.state_of(draws[v.name].astype(float)) for v in m._latents])
    places = places_of(m._latents)
    for term in m._terms:
        yielding = family(g, term)
        for _, form in zip(yielding, as_nodes(g, term, family), strict=False):
            for leaf in set(leaves(form.u)) - set(leaves(form.a, form.b, *form.others)):
                states, own = np.array([here, here]), places[leaf] + np.arange(leaf.size)
                states[1, own] = there[own]
                density, *parts = values_at([term.node, form.u, form.a, form.b], places, states)
                rest = density.sum(axis=1) - meaning(*parts, form.offset).sum(axis=1)
                errors.append(abs(rest[1] - rest[0]))
                lines.add(yielding.gi_frame.f_lineno)
    return np.array(errors), lines


MODULES = [import_module(draw.__module__) for draw in FAMILIES.values()]


@pytest.mark.parametrize("module", [module for module in MODULES if hasattr(module, "forms")])
def test_every_form(module):
    errors, lines = errors_of(module.forms, MEANINGS[module.__name__.rpartition(".")[2]])
    assert errors.max() < 1e-9
    assert len(lines) == inspect.getsource(module.forms).count("yield"), "Add the distribution."


def test_a_form_that_hides_a_dependence_is_caught():
    def careless(g, term):
        for form in import_module("hastings.model.planning.conjugate.normal").forms(g, term):
            yield form._replace(others=())

    assert errors_of(careless, MEANINGS["normal"])[0].max() > 1e-3
