"""Conditionals that can be drawn exactly. Each rule gives a draw of a block, or None."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hastings.graph import Node
from hastings.model.blocks import Block, Write
from hastings.model.dependence import Entangled
from hastings.model.distributions.base import Form
from hastings.model.expressions import ModelGraph
from hastings.model.parts import Latent, Term

MOST_JOINT = 128
MOST_VALUES = 32
_TINY = 1e-300  # A draw that underflowed to 0 would leave the support.
_LARGEST_DESIGN = 1 << 25


def affine_forms(block: Block) -> list[Form] | None:
    """The normal forms of a block that is Gaussian."""
    forms = block.forms("normal") if block.spans(-np.inf, np.inf) else None
    return forms if forms and all(block.dependence.is_affine(form.u) for form in forms) else None


def normal_parameters(block: Block) -> tuple[Node, Node] | None:
    """The means and precisions of independent normal elements."""
    if (forms := affine_forms(block)) is None:
        return None
    g, zero = block.graph, block.at(0)
    pulls, precisions = [], []
    for _, residual, weight, _ in forms:
        try:
            share = block.share(residual)
        except Entangled:
            return None
        slope = block.dependence.slope(residual, np.ones(block.size))
        slope, offset, weight = map(share.pick, (slope, zero(residual), weight))
        precisions.append(share.collect(g("multiply", slope, slope), weight))
        pulls.append(share.collect(g("multiply", g("negative", slope), offset), weight))
    precision = block.total(precisions)
    return g("multiply", block.total(pulls), g("divide", 1.0, precision)), precision


def normal(block: Block) -> Node | None:
    if (parameters := normal_parameters(block)) is None:
        return None
    return unstandardised(block.graph, block.graph.variates("normal", block.size), *parameters)


def unstandardised(g: ModelGraph, noise: Node, mean: Node, precision: Node) -> Node:
    return g("add", mean, g("multiply", g("sqrt", g("divide", 1.0, precision)), noise))


def design(block: Block, residual: Node) -> Node:
    """The slopes of an affine node, with a row for each free element."""
    return block.graph.concatenate(
        [block.dependence.slope(residual, e) for e in np.eye(block.size)]
    )


def joint_normal(block: Block) -> Node | None:
    g, n, zero = block.graph, block.size, block.at(0)
    forms = affine_forms(block) if n <= MOST_JOINT else None
    if forms is None or n * sum(form.u.size for form in forms) > _LARGEST_DESIGN:
        return None
    pull: Any = 0.0
    precision: Any = 0.0
    for _, residual, weight, _ in forms:
        slopes = g.array(design(block, residual), n, residual.size)
        common = g.repeated(weight)
        factor, weighted = (g.array(common), slopes) if common else (1.0, slopes * g.array(weight))
        precision = precision + factor * (weighted @ slopes.T)
        pull = pull - factor * (weighted @ g.array(zero(residual)))
    lower = g.node("cholesky", (g.held(precision.node),), n * n, n)
    white = g("add", g.substitute(lower, pull.node), g.variates("normal", n))
    return g.substitute(lower, white, transposed=True)


def gamma(block: Block) -> Node | None:
    """The density is x**A exp(-B x**q), so x**q is a gamma variate."""
    if (forms := block.forms("gamma") if block.spans(0, np.inf) else None) is None:
        return None
    g, one = block.graph, block.at(1)
    exponents, rates, powers = [], [], set()
    for _, u, a, b in forms:
        if not (degree := block.dependence.degree(u)):
            return None
        try:
            share = block.share(u, exact=True)
        except Entangled:
            return None
        exponents.append(g("multiply", degree, share.collect(share.pick(a))))
        if b.fill != 0:
            powers.add(degree)
            rates.append(share.collect(share.pick(b), share.pick(one(u))))
    if len(powers) != 1:
        return None
    (power,) = powers
    shape = g("divide", g("add", block.total(exponents), 1.0), power)
    variates = g.variates(
        "log_gamma", block.size, g("where", g("less", 0.0, shape), shape, math.nan)
    )
    drawn = g("exp", g("divide", g("subtract", variates, g("log", block.total(rates))), power))
    return g("minimum", g("maximum", drawn, _TINY), 1 / _TINY)


def _log_gammas(block: Block, kind: str, *picks: Callable[[Form], Node]) -> list[Any] | None:
    """For each pick, the logarithms of gamma variates whose shapes are 1 plus its totals."""
    g, forms = block.graph, block.forms(kind)
    if forms is None or not all(block.dependence.is_copy(form.u) for form in forms):
        return None
    shares = [(block.share(form.u, exact=True), form) for form in forms]
    totals = [block.total(s.collect(s.pick(pick(form))) for s, form in shares) for pick in picks]
    return [g.array(g.variates("log_gamma", block.size, g("add", t, 1.0))) for t in totals]


def beta(block: Block) -> Node | None:
    logs = _log_gammas(block, "beta", lambda f: f.a, lambda f: f.b) if block.spans(0, 1) else None
    if logs is None:
        return None
    drawn: Node = np.clip(1 / (1 + np.exp(logs[1] - logs[0])), _TINY, 1 - 2**-53).node
    return drawn


def dirichlet(g: ModelGraph, latent: Latent, terms: list[Term]) -> list[Write] | None:
    block = Block(g, latent.value, latent.value, terms, [], latent.low, latent.high)
    if (found := _log_gammas(block, "dirichlet", lambda form: form.a)) is None:
        return None
    logs = found[0].reshape(-1, latent.shape[-1])
    logs = np.maximum(logs - logs.max(axis=1, keepdims=True), math.log(_TINY))
    return [Write(latent, (logs[:, :-1] - logs[:, -1:]).node)]


class Enumeration(NamedTuple):
    """Of independent integers with few values. `heights` has their log densities at each value."""

    draw: Node
    log_probability: Node
    heights: list[Node]


def enumeration(block: Block) -> Enumeration | None:
    g, low, high = block.graph, block.low.min(), block.high.max()
    if not high - low < MOST_VALUES or block.shares is None:
        return None
    heights = [g.defined(block.heights(value)) for value in np.arange(low, high + 1)]
    top = g.fixed(functools.reduce(lambda a, b: g("maximum", a, b), heights))
    sums = [g.scalar(0.0)]
    for height in heights:
        sums.append(g("add", sums[-1], g("exp", g("subtract", height, top))))
    threshold = g("multiply", g.variates("uniform", block.size), sums[-1])
    drawn, chosen = block.total([g.scalar(low)]), heights[0]
    for below, height in zip(sums[1:-1], heights[1:], strict=True):
        passed = g("less_equal", below, threshold)
        drawn, chosen = g("add", drawn, passed), g("where", passed, height, chosen)
    return Enumeration(drawn, g("subtract", chosen, g("add", top, g("log", sums[-1]))), heights)


RULES = {"Conjugate normal": normal, "Conjugate gamma": gamma, "Conjugate beta": beta}
