"""Variable indices that may run past the end of an array."""

from collections.abc import Iterator

import numpy as np

from hastings._common.checks import Floats
from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.model.expressions.formula import Formula, starts_of
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, leaves
from hastings.model.variables import Latent, Term

_STEPS = np.unique(np.rint(np.geomspace(1, 1e9, 60)))
_MOST_ELEMENTS = 4  # Of each variable, that are moved alone.
_NEGLIGIBLE = 30  # Nats below a typical state.
_INSIDE = 1e-6  # A real variable is on a bound with probability 0.
_MOST_NUMBERS = 1 << 22  # In the states that are tried at once.


def unproved(g: ModelGraph) -> list[tuple[Node, int]]:
    """Each index that is not proved to be within its axis, and the length of that."""
    return [
        (index, length)
        for index, length in dict.fromkeys(g.lookups)
        if (span := g.interval(index)).nan or span.low < -length or span.high >= length
    ]


def strays(g: ModelGraph, lookups: list[tuple[Node, int]]) -> Node:
    """Counts the elements that are out of range."""
    return g.total(
        g.sum(g("or", g("less", index, -length), g("less_equal", length, index)))
        for index, length in lookups
    )


def find_stray(
    g: ModelGraph, latents: list[Latent], terms: list[Term], state: Floats
) -> str | None:
    """Describes a state near this one in which an index is out of range, and which the rest of the
    model does not rule out. The array has nothing to say there, so the posterior is not defined.

    `state` holds the variables' values side by side.
    """
    places = starts_of([latent.value for latent in latents])
    for index, length in unproved(g):
        rest = [_without_lookup(g, term.node, index, length) for term in terms]
        formula = Formula([strays(g, [(index, length)]), g.held(g.total(rest))], places)
        typical = formula(state[None])[0, 1]
        for latent in (v for v in latents if v.value is v.state and v.state in leaves(index)):
            for trials in _moves(latent, places[latent.state], state):
                count, height = formula(trials).T
                if (found := np.flatnonzero((count > 0) & (height > typical - _NEGLIGIBLE))).size:
                    values = Formula([index], places)(trials[found[:1]])[0]
                    value = values[(values < -length) | (values >= length)][0]
                    return (
                        f"An index that depends on {latent.name!r} can be {value:g}, but the axis "
                        f"has {length} elements, counted from 0. Correct the index, or bound the "
                        "variable with Truncated or DiscreteUniform."
                    )
    return None


def _without_lookup(g: ModelGraph, term: Node, index: Node, length: int) -> Node:
    """A term's total. One that uses the index says only whether it rules the state out anyway."""
    takes = [n for n in ancestry([term]) if n.op == "take" and index in ancestry(n.args[1:])]
    if not takes:
        return g.sum(term)
    unknown = g("where", strays(g, [(index, length)]), np.nan, 0.0)
    blind = Substitution(g, {node: g("add", node, unknown) for node in takes})(term)
    return g("where", g.any(g("equal", blind, -np.inf)), -np.inf, 0.0)


def _moves(latent: Latent, place: int, state: Floats) -> Iterator[Floats]:
    """States in which a few of its elements in turn, and then all, take steps of every size."""
    steps = _STEPS if latent.integer else np.append(1 / _STEPS[::-1], _STEPS)
    steps = np.stack([steps, -steps], axis=1).reshape(-1, 1)
    alone = np.unique(np.linspace(0, latent.size - 1, _MOST_ELEMENTS).astype(int))[:, None]
    for elements in [*alone, np.arange(latent.size)]:
        own = state[place + elements] + steps
        low, high = latent.low[elements], latent.high[elements]
        margin = 0 if latent.integer else _INSIDE * np.minimum(high - low, 1)
        own = np.clip(own, low + margin, high - margin)
        own = own[np.sort(np.unique(own.sum(axis=1), return_index=True)[1])]
        for part in np.array_split(own, min(len(own), 1 + len(own) * state.size // _MOST_NUMBERS)):
            trials = np.tile(state, (len(part), 1))
            trials[:, place + elements] = part
            yield trials
