"""Conditionals that can be drawn exactly. Each rule gives a draw of a block, or None."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hastings._core import core
from hastings.graph import Node
from hastings.model.analysis.conditional import Block, Share, Write
from hastings.model.analysis.dependence import Entangled
from hastings.model.distributions.base import Form
from hastings.model.distributions.links import LOGIT
from hastings.model.distributions.multivariate import normalised
from hastings.model.expressions.graph import ModelGraph
from hastings.model.variables import Latent, Term

MOST_JOINT = 128
MOST_VALUES = 32
_LARGEST_DESIGN = 1 << 25
# What is left of a column after the others are taken out, as a share of its length. Below the
# first it is rounding. Below the second, covariances of the coefficients lose most of their digits.
_SINGULAR, _COLLINEAR = 1e-13, 1e-4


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
    for _, residual, weight, *_ in forms:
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


def _joint_forms(block: Block) -> list[Form] | None:
    """The longest first."""
    forms = affine_forms(block) if block.size <= MOST_JOINT else None
    if forms is None or block.size * sum(form.u.size for form in forms) > _LARGEST_DESIGN:
        return None
    return sorted(forms, key=lambda form: -form.u.size)


def are_collinear(
    g: ModelGraph, terms: Mapping[Latent, list[Term]], limit: float = _COLLINEAR
) -> bool:
    """Whether some of these are Gaussian, with predictors that only a joint update tells apart."""
    small = [latent for latent in terms if latent.unbounded and latent.size <= MOST_JOINT]
    gaussian = [latent for latent in small if affine_forms(Block.of(g, [latent], terms[latent]))]
    if sum(latent.size for latent in gaussian) < 2:
        return False
    block = Block.of(g, gaussian, list(dict.fromkeys(t for v in gaussian for t in terms[v])))
    forms = _joint_forms(block)
    if (
        not forms
        or forms[0].u.size < block.size
        or not (found := design(block, forms[0].u)).constant
    ):
        return False
    table = found.data.reshape(block.size, -1).T
    lengths, left = np.linalg.norm(table, axis=0), abs(np.diagonal(np.linalg.qr(table, "r")))
    return bool(((_SINGULAR * lengths < left) & (left < limit * lengths)).any())


def joint_normal(block: Block) -> Node | None:
    """Reduces the residuals to |L' x - c|^2 by orthogonal steps, and solves L' x = c + noise."""
    if (forms := _joint_forms(block)) is None:
        return None
    g, n, zero = block.graph, block.size, block.at(0)
    problem = empty = g.constant(np.zeros((n + 1) * n))
    for _, residual, weight, *_ in forms:
        slopes, targets = design(block, residual), g("negative", zero(residual))
        scales = g("sqrt", weight)
        if slopes.constant and (scales.constant or g.repeated(scales)):
            slopes, targets, scale = _triangular(g, slopes, targets, scales, n)
            if problem is empty:
                problem = g("multiply", scale, g.concatenate([slopes, targets]))
                continue
            scales = g.expand(scale, n)
        operands = problem, slopes, g.concatenate([scales, targets])
        room = (n + 1) * (n + core.absorbed_at_once)
        problem = g.slice(g.node("absorb_rows", operands, room, n, targets.size), 0, empty.size)
    lower, centre = g.held(g.slice(problem, 0, n * n)), g.slice(problem, n * n, n)
    drawn = g.substitute(lower, g("add", centre, g.variates("normal", n)), transposed=True)
    squares = g.array(lower, n, n) ** 2
    proper: Any = np.all(squares.diagonal() > _SINGULAR**2 * squares.sum(axis=1))
    return g("where", proper.node, drawn, math.nan)


def _triangular(
    g: ModelGraph, slopes: Node, targets: Node, scales: Node, n: int
) -> tuple[Node, Node, Node]:
    """Rows with known slopes as n triangular ones, and their common scale."""
    table = slopes.data.reshape(n, -1).T
    if (scale := g.repeated(scales) if scales.size > 1 else scales) is None:
        table, targets = table * scales.data[:, None], g("multiply", targets, scales)
    q, r = np.linalg.qr(table)
    padding = np.zeros((n - len(r), n))
    targets = g.concatenate([g.matvec(g.constant(q.T), targets), g.constant(padding[:, 0])])
    return g.constant(np.vstack([r, padding]).T), targets, scale or g.scalar(1.0)


class GammaPower(NamedTuple):
    """x**power is a gamma variate."""

    shape: Node
    rate: Node
    power: float


def gamma_parameters(block: Block) -> GammaPower | None:
    """The density is x**A exp(-B x**q)."""
    if (forms := block.forms("gamma") if block.spans(0, np.inf) else None) is None:
        return None
    g, one = block.graph, block.at(1)
    exponents, offsets, rates, powers = [], [g.scalar(1.0)], [], set()
    for _, u, a, b, offset in forms:
        if not (degree := block.dependence.degree(u)):
            return None
        try:
            share = block.share(u, exact=True)
        except Entangled:
            return None
        exponents.append(g("multiply", degree, share.collect(share.pick(a))))
        offsets.append(_offsets(share, u, degree * offset))
        if b.fill != 0:
            powers.add(degree)
            rates.append(share.collect(share.pick(b), share.pick(one(u))))
    if len(powers) != 1:
        return None
    (power,) = powers
    shape = g("divide", block.total([g.total(offsets), *exponents]), power)
    return GammaPower(shape, block.total(rates), power)


def _offsets(share: Share, u: Node, offset: float) -> Node:
    g = share.graph
    return (
        share.collect(share.pick(g.expand(g.scalar(offset), u.size))) if offset else g.scalar(0.0)
    )


def _log_gamma(g: ModelGraph, shape: Node) -> Any:
    valid = g("where", g("less", 0.0, shape), shape, math.nan)
    return g.array(g.variates("log_gamma", shape.size, valid))


def gamma(block: Block) -> Node | None:
    if (found := gamma_parameters(block)) is None:
        return None
    g = block.graph
    drawn: Node = np.exp(
        (_log_gamma(g, found.shape) - np.log(g.array(found.rate))) / found.power
    ).node
    return drawn


def _shapes(block: Block, kind: str, *fields: str) -> list[Node] | None:
    """For each of the forms' fields, 1 plus its total."""
    g, forms = block.graph, block.forms(kind)
    if forms is None or not all(block.dependence.is_copy(form.u) for form in forms):
        return None
    shares = [(block.share(form.u, exact=True), form) for form in forms]
    whole = g.total([g.scalar(1.0), *(_offsets(s, form.u, form.offset) for s, form in shares)])
    return [
        block.total([whole, *(s.collect(s.pick(getattr(form, field))) for s, form in shares)])
        for field in fields
    ]


def beta_shapes(block: Block) -> list[Node] | None:
    return _shapes(block, "beta", "a", "b") if block.spans(0, 1) else None


def beta(block: Block) -> Node | None:
    if (shapes := beta_shapes(block)) is None:
        return None
    first, second = (_log_gamma(block.graph, shape) for shape in shapes)
    drawn: Node = LOGIT.inverse(first - second).node
    return drawn


def dirichlet(g: ModelGraph, latent: Latent, terms: list[Term]) -> list[Write] | None:
    terms = [term for term in terms if not term.jacobian]
    block = Block(g, latent.value, latent.value, terms, [], latent.low, latent.high)
    if (shapes := _shapes(block, "dirichlet", "a")) is None:
        return None
    logs = _log_gamma(g, shapes[0]).reshape(-1, latent.shape[-1])
    if latent.natural:
        totals = g.array(g.variates("normal", len(logs)), len(logs), 1)
        return [Write(latent, (normalised(logs)[1] + totals).node)]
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
    log_total = g("add", top, g("log", g.scaled(sums[-1])))
    return Enumeration(drawn, g("subtract", chosen, log_total), heights)


RULES = {"Conjugate normal": normal, "Conjugate gamma": gamma, "Conjugate beta": beta}
