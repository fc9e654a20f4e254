"""Positive elements of which a power is a gamma variate. A form is a log u - b u."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hastings.graph import Node
from hastings.model.analysis.conditional import Conditional, Write
from hastings.model.analysis.dependence import Entangled
from hastings.model.distributions import (
    Exponential,
    Flat,
    Gamma,
    InverseGamma,
    Laplace,
    LogNormal,
    Normal,
    Poisson,
    Truncated,
)
from hastings.model.expressions.graph import ModelGraph
from hastings.model.planning.conjugate.forms import Form, forms_of, offsets
from hastings.model.variables import Term


def forms(g: ModelGraph, term: Term) -> Iterator[Form]:
    x = term.value
    match term.distribution:
        case Normal(_parameters={"loc": mean, "scale": sd}):
            yield Form(1 / sd**2, 0.5, (x - mean) ** 2 / 2)
        case LogNormal(_parameters={"mean": mean, "s": sd}):
            yield Form(1 / sd**2, 0.5, (np.log(x) - mean) ** 2 / 2)
        case Laplace(_parameters={"loc": centre, "scale": scale}):
            yield Form(1 / scale, 1.0, abs(x - centre))
        case Gamma(_parameters={"a": shape, "scale": scale}):
            yield Form(x, shape, 1 / scale, offset=-1)
            yield Form(1 / scale, shape, x)
        case Exponential(_parameters={"scale": scale}):
            yield Form(x, 0.0, 1 / scale)
            yield Form(1 / scale, 1.0, x)
        case InverseGamma(_parameters={"a": shape, "scale": scale}):
            yield Form(1 / x, shape, scale, offset=1)
            yield Form(scale, shape, 1 / x)
        case Poisson(_parameters={"rate": rate}):
            yield Form(rate, x, 1.0)
        case Truncated(_parameters={"dist": Flat()}) as dist if dist._is_on(0, np.inf):
            yield Form(x, 0.0)


class GammaPower(NamedTuple):
    """x**power is a gamma variate."""

    shape: Node
    rate: Node
    power: float


def parameters(conditional: Conditional) -> GammaPower | None:
    """The density is x**A exp(-B x**q)."""
    if (found := forms_of(conditional, forms) if conditional.spans(0, np.inf) else None) is None:
        return None
    g, one = conditional.graph, conditional.at(1)
    exponents, constants, rates, powers = [], [g.scalar(1.0)], [], set()
    for u, a, b, offset, _ in found:
        if not (degree := conditional.dependence.degree(u)):
            return None
        try:
            share = conditional.share(u, exact=True)
        except Entangled:
            return None
        exponents.append(g("multiply", degree, share.collect(share.pick(a))))
        constants.append(offsets(share, u, degree * offset))
        if b.fill != 0:
            powers.add(degree)
            rates.append(share.collect(share.pick(b), share.pick(one(u))))
    if len(powers) != 1:
        return None
    (power,) = powers
    shape = g("divide", conditional.total([g.total(constants), *exponents]), power)
    return GammaPower(shape, conditional.total(rates), power)


def log_variates(g: ModelGraph, shape: Node) -> Any:
    valid = g("where", g("less", 0.0, shape), shape, math.nan)
    return g.array(g.variates("log_gamma", shape.size, valid))


def draw(conditional: Conditional) -> list[Write] | None:
    if (found := parameters(conditional)) is None:
        return None
    g = conditional.graph
    logs = (log_variates(g, found.shape) - np.log(g.array(found.rate))) / found.power
    return conditional.written(np.exp(logs).node)
