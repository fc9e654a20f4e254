"""Functions of a model's draws: new data."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings import _arguments as check
from hastings._arguments import Floats
from hastings.graph import Node, Symbol
from hastings.model.distributions import Distribution
from hastings.model.distributions.given import of_latent
from hastings.model.expressions import leaves, values_at
from hastings.model.parts import Latent, Term, places_of


def evaluated(term: Term, places: Mapping[Node, int], states: Floats) -> Distribution:
    """A term's distribution at each state, with arrays that broadcast to (states, *its shape)."""
    dist = term.distribution
    assert dist is not None
    found = iter(values_at([symbol.node for symbol in dist._operands()], places, states))

    def aligned(symbol: Symbol, event: int) -> Floats:
        padding = term.value.ndim - dist._event - (symbol.ndim - event)
        return next(found).reshape(-1, *[1] * padding, *symbol.shape)

    return dist._mapped(aligned)


def states_of(latents: list[Latent], values: Any) -> tuple[tuple[int, ...], Floats]:
    """The leading axes of a result or a dict, and the state at each of their positions."""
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
        latent.state_of(np.broadcast_to(array, leading + latent.shape))
        for latent, array in zip(latents, arrays, strict=True)
    ]
    return leading, np.hstack([np.empty((math.prod(leading), 0)), *columns])


def _needed(latents: list[Latent], observed: list[Term], result: Any) -> list[Latent]:
    """Those that the data depend on, and if there are none, one that tells the draws' shape."""
    read = set(leaves(*(term.node for term in observed)))
    return [v for v in latents if v.state in read] or [v for v in latents if v.name in result][:1]


def _draw(
    term: Term, places: Mapping[Node, int], states: Floats, rng: np.random.Generator
) -> NDArray[Any]:
    dist = evaluated(term, places, states)
    try:
        with np.errstate(all="ignore"):
            drawn = dist._draw(rng, (len(states), *term.value.shape))
    except ValueError as error:
        raise ValueError(f"{term.name!r} cannot be drawn: {error}") from None
    return np.asarray(drawn, np.int64 if dist._discrete else float)


def from_posterior(
    latents: list[Latent], observed: list[Term], result: Any, rng: np.random.Generator
) -> dict[str, NDArray[Any]]:
    latents = _needed(latents, observed, result)
    leading, states = states_of(latents, result)
    places = places_of(latents)
    return {
        term.name: _draw(term, places, states, rng).reshape(leading + term.value.shape)
        for term in observed
    }


def from_prior(
    latents: list[Latent],
    terms: list[Term],
    derived: Mapping[str, Symbol],
    count: int,
    rng: np.random.Generator,
) -> dict[str, NDArray[Any]]:
    places, owners = places_of(latents), {latent.prior: latent for latent in latents}
    states, drawn = np.zeros((count, sum(latent.size for latent in latents))), {}
    for term in terms:
        values = drawn[term.name] = _draw(term, places, states, rng)
        if latent := owners.get(term):
            own = values if latent.gaps is None else values.reshape(count, -1)[:, latent.gaps]
            states[:, places[latent.state] :][:, : latent.size] = latent.state_of(own)
    found = values_at([symbol.node for symbol in derived.values()], places, states)
    for (name, symbol), values in zip(derived.items(), found, strict=True):
        rows = np.broadcast_to(values, (count, symbol.size))
        drawn[name] = rows.reshape(count, *symbol.shape).astype(symbol.dtype)
    return drawn
