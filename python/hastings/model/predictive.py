"""Functions of a model's draws: new data."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings.graph import Node, Symbol
from hastings.graph.operations.intervals import Interval
from hastings.model.distributions import Distribution
from hastings.model.distributions.given import of_latent
from hastings.model.expressions.formula import starts_of, values_at
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, leaves
from hastings.model.rewrites.simplify import simplified
from hastings.model.variables import Latent, Term


def evaluated(term: Term, places: Mapping[Node, int], states: Floats) -> Distribution:
    """A term's distribution at each state, with arrays that broadcast to (states, *its shape)."""
    return _with_parameters(term, lambda nodes: values_at(nodes, places, states))


def _with_parameters(term: Term, evaluate: Callable[[list[Node]], list[Floats]]) -> Distribution:
    dist = term.distribution
    assert dist is not None
    found = iter(evaluate([symbol.node for symbol in dist._operands()]))

    def aligned(symbol: Symbol, event: int) -> Floats:
        padding = term.value.ndim - dist._event - (symbol.ndim - event)
        return next(found).reshape(-1, *[1] * padding, *symbol.shape)

    return dist._mapped(aligned)


def side_by_side(
    latents: list[Latent], values: Any
) -> tuple[tuple[int, ...], dict[Node, int], Floats]:
    """The leading axes of a result or a dict, where each variable's value starts in a row, and the
    row at each of their positions."""
    if not hasattr(values, "keys"):
        raise TypeError(
            "The values must be a result, or a dict by the latents' names; got "
            f"{check.show(values)}."
        )
    arrays, shapes = [], []
    for latent in latents:
        if latent.name not in values:
            raise ValueError(f"There are no values of {latent.name!r}. Keep it, or give them.")
        array = of_latent(latent, latent.name, values[latent.name])
        split = array.ndim - len(latent.shape)
        if split < 0 or array.shape[split:] != latent.shape:
            raise ValueError(f"{latent.name} has shape {latent.shape}; got {array.shape}.")
        arrays.append(array)
        shapes.append(array.shape[:split])
    leading = np.broadcast_shapes(*shapes)
    columns = [
        np.broadcast_to(array, leading + latent.shape).reshape(-1, latent.value.size)
        for latent, array in zip(latents, arrays, strict=True)
    ]
    rows = np.hstack([np.empty((math.prod(leading), 0)), *columns])
    return leading, starts_of([latent.value for latent in latents]), rows


def at_values(
    g: ModelGraph, nodes: Sequence[Node], places: Mapping[Node, int], rows: Floats
) -> list[Floats]:
    """Nodes at rows that hold the values of those in `places`. Their logarithms keep their digits
    as in a run, and nothing is assumed of the values but their range."""
    inputs = {}
    for node, start in places.items():
        values = rows[:, start : start + node.size].ravel()
        inputs[node] = g.leaf(node.size, Interval.of(values))
    careful = simplified(g, *map(Substitution(g, inputs), nodes))
    return values_at(careful, dict(zip(inputs.values(), places.values(), strict=True)), rows)


def _needed(latents: list[Latent], observed: list[Term], result: Any) -> list[Latent]:
    """Those that the data depend on, and if there are none, one that tells the draws' shape."""
    read = set(leaves(*(term.node for term in observed)))
    return [v for v in latents if v.state in read] or [v for v in latents if v.name in result][:1]


def _draw(term: Term, dist: Distribution, count: int, rng: np.random.Generator) -> Floats:
    """On the scale of its link."""
    try:
        drawn = np.asarray(dist._draw(rng, (count, *term.value.shape)), float)
        if np.isnan(drawn).any():
            raise ValueError("its parameters are not valid at some draws of the variables.")
        if dist._discrete and abs(drawn).max() >= 2.0**63:
            raise ValueError("some draws are too large for 64-bit integers. Narrow its priors.")
    except ValueError as error:
        raise ValueError(f"{term.name!r} cannot be drawn: {error}") from None
    return drawn


def _values(dist: Distribution, drawn: Floats) -> NDArray[Any]:
    return np.asarray(dist._link.inverse(drawn), np.int64 if dist._discrete else float)


@np.errstate(all="ignore")
def from_posterior(
    g: ModelGraph,
    latents: list[Latent],
    observed: list[Term],
    result: Any,
    rng: np.random.Generator,
) -> dict[str, NDArray[Any]]:
    latents = _needed(latents, observed, result)
    leading, places, rows = side_by_side(latents, result)
    for latent in latents:
        own = rows[:, places[latent.value] :][:, : latent.value.size]
        own[:] = latent.inside(own)
    drawn = {}
    for term in observed:
        dist = _with_parameters(term, lambda nodes: at_values(g, nodes, places, rows))
        values = _values(dist, _draw(term, dist, len(rows), rng))
        drawn[term.name] = values.reshape(leading + term.value.shape)
    return drawn


@np.errstate(all="ignore")
def from_prior(
    g: ModelGraph,
    latents: list[Latent],
    terms: list[Term],
    derived: Mapping[str, Symbol],
    count: int,
    rng: np.random.Generator,
) -> dict[str, NDArray[Any]]:
    """Later variables see earlier ones on the scales of their links, which do not underflow."""
    linked = {latent.prior: (latent, g.leaf(latent.value.size)) for latent in latents}
    put = Substitution(
        g, {v.value: v.distribution._link.inverse(g.array(t)).node for v, t in linked.values()}
    )
    places = starts_of([leaf for _, leaf in linked.values()])
    rows, drawn = np.zeros((count, sum(leaf.size for leaf in places))), {}

    def at_draws(nodes: list[Node]) -> list[Floats]:
        return values_at(simplified(g, *map(put, nodes)) if nodes else [], places, rows)

    for term in terms:
        dist = _with_parameters(term, at_draws)
        own = _draw(term, dist, count, rng)
        drawn[term.name] = _values(dist, own)
        if term in linked:
            latent, leaf = linked[term]
            elements = slice(None) if latent.missing is None else latent.missing
            rows[:, places[leaf] :][:, : leaf.size] = own.reshape(count, -1)[:, elements]
    found = at_draws([symbol.node for symbol in derived.values()])
    for (name, symbol), values in zip(derived.items(), found, strict=True):
        each = np.broadcast_to(values, (count, symbol.size))
        drawn[name] = each.reshape(count, *symbol.shape).astype(symbol.dtype)
    return drawn
