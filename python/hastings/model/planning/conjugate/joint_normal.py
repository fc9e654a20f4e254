"""Reals that are Gaussian together, as the coefficients of a regression are."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from hastings._core import core
from hastings.graph import Node
from hastings.model.analysis.conditional import Conditional, Write
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.expressions.graph import ModelGraph
from hastings.model.planning.conjugate.forms import Form
from hastings.model.planning.conjugate.normal import affine_forms
from hastings.model.variables import Latent

MOST_JOINT = 128
_LARGEST_DESIGN = 1 << 25
# What is left of a column after the others are taken out, as a share of its length. Below the
# first it is rounding. Below the second, covariances of the coefficients lose most of their digits.
_SINGULAR, _COLLINEAR = 1e-13, 1e-4


def design(conditional: Conditional, residual: Node) -> Node:
    """The slopes of an affine node, with a row for each free element."""
    return conditional.graph.concatenate(
        [conditional.dependence.slope(residual, e) for e in np.eye(conditional.size)]
    )


def _joint_forms(conditional: Conditional) -> list[Form] | None:
    """The longest first."""
    forms = affine_forms(conditional) if conditional.size <= MOST_JOINT else None
    if forms is None or conditional.size * sum(form.u.size for form in forms) > _LARGEST_DESIGN:
        return None
    return sorted(forms, key=lambda form: -form.u.size)


def are_collinear(model: FactorGraph, latents: Iterable[Latent], limit: float = _COLLINEAR) -> bool:
    """Whether some of these are Gaussian, with predictors that only a joint update tells apart."""
    small = [latent for latent in latents if latent.unbounded and latent.size <= MOST_JOINT]
    gaussian = [latent for latent in small if affine_forms(model.conditional(latent))]
    if sum(latent.size for latent in gaussian) < 2:
        return False
    conditional = model.conditional(*gaussian)
    forms = _joint_forms(conditional)
    if (
        not forms
        or forms[0].u.size < conditional.size
        or not (found := design(conditional, forms[0].u)).constant
    ):
        return False
    table = found.data.reshape(conditional.size, -1).T
    lengths, left = np.linalg.norm(table, axis=0), abs(np.diagonal(np.linalg.qr(table, "r")))
    return bool(((_SINGULAR * lengths < left) & (left < limit * lengths)).any())


def draw(conditional: Conditional) -> list[Write] | None:
    """Reduces the residuals to |L' x - c|^2 by orthogonal steps, and solves L' x = c + noise."""
    if (forms := _joint_forms(conditional)) is None:
        return None
    g, n, zero = conditional.graph, conditional.size, conditional.at(0)
    problem = empty = g.constant(np.zeros((n + 1) * n))
    for residual, weight, *_ in forms:
        slopes, targets = design(conditional, residual), g("negative", zero(residual))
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
    return conditional.written(g("where", proper.node, drawn, math.nan))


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
