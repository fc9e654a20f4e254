"""Shifts and stretches of several arrays that leave a likelihood as it is, as in item response and
factor models. Only the priors resist them, and updates of one array at a time barely move so."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hastings._arguments import Floats
from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.model.blocks import Block, Write
from hastings.model.expressions import ModelGraph, Substitution
from hastings.model.parts import Latent, Term

_REARRANGING = ("copy", "slice", "gather")
_HOMOGENEOUS = (*_REARRANGING, "negative", "absolute", "sum", "scatter", "cumsum")
_PRODUCTS = ("multiply", "dot", "matvec", "vecmat", "matmul")


def symmetries(
    g: ModelGraph, arrays: Sequence[Latent], shared: Term, terms: list[Term]
) -> Iterator[tuple[str, Block]]:
    """Each move has one free number: the shift, or the logarithm of the stretch."""
    others, endless = [term for term in terms if term is not shared], np.full(1, np.inf)
    for stretch in (False, True):
        movable = [v for v in arrays if (_is_a_cone(v) if stretch else v.unbounded)]
        for rates in _invariant_rates(shared.node, movable, stretch):
            free, writes, log_jacobian = g.leaf(1), [], 0.0
            for latent, rate in zip(movable, rates.tolist(), strict=True):
                step = g("multiply", rate, free)
                if rate and stretch:
                    writes.append(Write(latent, g("multiply", latent.state, g("exp", step))))
                    log_jacobian += rate * latent.size
                elif rate:
                    writes.append(Write(latent, g("add", latent.state, step)))
            jacobian = Term(shared.name, g("multiply", log_jacobian, free))
            view = Substitution(g, {write.latent.state: write.node for write in writes})
            parts, present = [*others, jacobian], g.scalar(0.0)
            block = Block(g, free, present, parts, writes, -endless, endless, view)
            yield "Stretching" if stretch else "Shifting", block


def _is_a_cone(latent: Latent) -> bool:
    edges = abs(np.append(latent.low, latent.high))
    return not (latent.integer or latent.auxiliary) and bool(np.isin(edges, (0, np.inf)).all())


def _invariant_rates(output: Node, arrays: Sequence[Latent], stretch: bool) -> Iterator[Floats]:
    """Rates at which several arrays can move together. Each node then moves at a rate that is
    linear in theirs, provided that some other linear forms vanish."""
    if len(arrays) < 2:
        return
    still = np.zeros(len(arrays))
    rates = {latent.state: rate for latent, rate in zip(arrays, np.eye(len(arrays)), strict=True)}
    vanishing = []
    for node in ancestry([output]):
        if node not in rates:
            own = [rates[argument] for argument in node.args]
            rate, forms = (_stretch_rate if stretch else _shift_rate)(node, own)
            rates[node] = still + rate
            vanishing += forms
    constraints = np.array([*vanishing, rates[output]])
    found = np.zeros((0, len(arrays)))
    for candidate in sorted(_signs(len(arrays)), key=np.count_nonzero):
        more = np.vstack([found, candidate])
        if not (constraints @ candidate).any() and np.linalg.matrix_rank(more) == len(more):
            found = more
            if np.count_nonzero(candidate) > 1:
                yield candidate


def _signs(count: int) -> Floats:
    """Every vector of -1, 0 and 1 other than the zero vector, up to its sign."""
    every = np.indices((3,) * count).reshape(count, -1).T.astype(np.float64) - 1
    return every[len(every) // 2 + 1 :]


def _shift_rate(node: Node, own: list[Floats]) -> tuple[Any, list[Floats]]:
    if node.op in _REARRANGING:
        return own[0], []
    if node.op in ("add", "subtract", "negative"):
        return sum(own) if node.op == "add" else sum(own[:-1]) - own[-1], []
    return 0.0, own


def _stretch_rate(node: Node, own: list[Floats]) -> tuple[Any, list[Floats]]:
    if node.op in _HOMOGENEOUS:
        return own[0], []
    if node.op in ("add", "subtract", "concatenate"):
        return own[0], [rate - own[0] for rate in own]
    if node.op in (*_PRODUCTS, "divide"):
        return own[0] - own[1] if node.op == "divide" else own[0] + own[1], []
    return 0.0, own
