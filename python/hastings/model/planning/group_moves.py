"""Shifts and stretches of several arrays that leave a likelihood as it is, as in item response and
factor models. Only the priors resist them, and updates of one array at a time barely move so."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hastings._common.checks import Floats
from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.model.analysis.conditional import Conditional, Write
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution
from hastings.model.planning.metropolis import along
from hastings.model.planning.plan import General, Plan
from hastings.model.variables import Latent, Term

_MOVES = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]  # An array's rates of shifting and stretching.
_MOST_SYMMETRIC = 4


def of_symmetries(plan: Plan) -> Plan:
    model, moves = plan.model, []
    apart = {
        latent: None
        for latent in plan.free
        if len((update := plan.update_of[latent]).latents) == 1
        or isinstance(update.steps[0], General)
    }
    for term in model.terms_of(*(latent for latent in apart if latent.size > 1)):
        arrays = [v for v in model.among(term.leaves, apart) if v.size > 1 and v.prior is not term]
        if 1 < len(arrays) <= _MOST_SYMMETRIC:
            found = _symmetries(model.graph, arrays, term, model.terms_of(*arrays))
            moves += [along(name, move, move.writes[0].latent) for name, move in found]
    return plan.with_joint_moves(moves)


def _symmetries(
    g: ModelGraph, arrays: Sequence[Latent], shared: Term, terms: list[Term]
) -> Iterator[tuple[str, Conditional]]:
    """Each move has one free number: the shift, or the logarithm of the stretch."""
    others, endless = [term for term in terms if term is not shared], np.full(1, np.inf)
    for shifts, stretches in _invariant_rates(shared.node, arrays):
        free, writes = g.leaf(1), []
        for latent, shift, stretch in zip(arrays, shifts, stretches, strict=True):
            if stretch:
                growth = g("exp", g("multiply", stretch, free))
                writes.append(Write(latent, g("multiply", latent.state, growth)))
            elif shift:
                writes.append(Write(latent, g("add", latent.state, g("multiply", shift, free))))
        jacobian = Term(shared.name, g("multiply", stretches @ [v.size for v in arrays], free))
        view = Substitution(g, {write.latent.state: write.node for write in writes})
        conditional = Conditional(
            g, free, g.scalar(0.0), [*others, jacobian], writes, -endless, endless, view
        )
        yield "Stretching" if stretches.any() else "Shifting", conditional


def _is_a_cone(latent: Latent) -> bool:
    edges = abs(np.append(latent.low, latent.high))
    return not (latent.integer or latent.auxiliary) and bool(np.isin(edges, (0, np.inf)).all())


def _invariant_rates(output: Node, arrays: Sequence[Latent]) -> Iterator[Floats]:
    """Rates of shifting and of stretching, at which several arrays can move together. Each node's
    two rates are linear in those, provided that some other linear forms vanish."""
    count = len(arrays)
    units = np.eye(2 * count).reshape(2, count, -1)
    rates = {latent.state: units[:, k] for k, latent in enumerate(arrays)}
    vanishing = [units[0, k] for k, latent in enumerate(arrays) if not latent.unbounded]
    vanishing += [units[1, k] for k, latent in enumerate(arrays) if not _is_a_cone(latent)]
    for node in ancestry([output]):
        if node not in rates:
            rates[node] = np.zeros((2, 2 * count))
            if any(rates[argument].any() for argument in node.args):
                shifts, stretches = zip(*(rates[argument] for argument in node.args), strict=True)
                rates[node][0], rates[node][1], forms = _rates_of(node, shifts, stretches)
                vanishing += forms
    moves = np.array(list(itertools.product(_MOVES, repeat=count)), float).transpose(0, 2, 1)
    residues = moves.reshape(len(moves), -1) @ np.array([*vanishing, *rates[output]]).T
    found = np.zeros((0, 2 * count))
    for move in sorted(moves[~residues.any(axis=1)], key=np.count_nonzero):
        if np.linalg.matrix_rank(more := np.vstack([found, move.ravel()])) == len(more):
            found = more
            if np.count_nonzero(move) > 1:
                yield move


def _rates_of(
    node: Node, shifts: Sequence[Floats], stretches: Sequence[Floats]
) -> tuple[Any, Any, list[Floats]]:
    """A node's two rates from those of its operands, and the forms that must vanish."""
    op, operation = node.op, node.operation
    if operation.algebra == "moves" and len(node.carried) == 1 and op != "take":
        return shifts[0], stretches[0], []
    if operation.algebra == "adds" and operation.compute:
        shift = sum(shifts[:-1]) + (shifts[-1] if op == "add" else -shifts[-1])
        return shift, stretches[0], [stretches[0] - stretches[-1]]
    if operation.homogeneous and operation.algebra != "moves":
        return 0, stretches[0], list(shifts)
    if operation.algebra == "multiplies" and operation.divisor != 0:
        return 0, stretches[0] + (-stretches[1] if op == "divide" else stretches[1]), list(shifts)
    if op == "exp":
        return 0, shifts[0], list(stretches)
    return 0, 0, [*shifts, *stretches]
