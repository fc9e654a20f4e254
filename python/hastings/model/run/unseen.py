"""The weights of events that no draw hit, in derived variables. It does on their graph what
`results.unseen.conditions` does in a function."""

from collections.abc import Callable, Sequence

import numpy as np

from hastings._common.checks import Floats
from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.model.expressions.formula import Formula, starts_of
from hastings.model.expressions.graph import ModelGraph
from hastings.model.variables import Latent
from hastings.results.unseen import conditions

_OTHER_LIMIT = {"maximum": "minimum", "minimum": "maximum"}
# The draws that are used hold about this many numbers, but are no fewer than this.
_MOST_NUMBERS, _FEWEST_DRAWS = 1 << 20, 600


def sizes(
    g: ModelGraph,
    outputs: Sequence[Node],
    latents: Sequence[Latent],
    draws_of: Callable[[list[Node], int], Floats],
) -> Floats:
    """For each of the outputs' elements. `draws_of` gives the latents' values, at about that many
    draws. An integer that never changed counts as a condition, and takes a step."""
    is_integer = {latent.value: latent.integer for latent in latents}
    order = ancestry(outputs, ends=is_integer.__contains__)
    inputs = [node for node in order if node in is_integer]
    choices = [
        node
        for node in order
        if is_integer.get(node, node.operation.boolean or node.op in _OTHER_LIMIT)
        and g.interval(node).low < g.interval(node).high
    ]
    if not choices:
        return np.zeros(sum(node.size for node in outputs))

    def at(nodes: Sequence[Node], given: Sequence[Node], points: Floats) -> Floats:
        rows = Formula(nodes, starts_of(given))(points.reshape(-1, points.shape[-1]))
        return rows.reshape(*points.shape[:2], -1)

    def reversing(every: bool) -> Floats:
        switches = {node: g.leaf(node.size) for node in choices}
        new: dict[Node, Node] = {}
        for node in order:
            args = () if node in is_integer else tuple(new[one] for one in node.args)
            new[node] = g.rebuilt(node, args) if args and args != node.args else node
            if node in switches:
                new[node] = g(
                    "where", switches[node], _otherwise(g, node, new[node], args), new[node]
                )
        rng, masks = np.random.default_rng(0), [draws]
        ends = np.cumsum([node.size for node in choices])[:-1]
        for node, values in zip(choices, np.dsplit(at(choices, inputs, draws), ends), strict=True):
            marked = conditions.never_changes(values) | (every and node.operation.boolean)
            masks.append(conditions.chosen(values.shape, marked, rng))
        return at([new[node] for node in outputs], [*inputs, *switches.values()], np.dstack(masks))

    width = sum(node.size for node in [*inputs, *choices, *outputs])
    draws = draws_of(inputs, max(_MOST_NUMBERS // width, _FEWEST_DRAWS))
    return conditions.sizes(at(outputs, inputs, draws), reversing)


def _otherwise(g: ModelGraph, node: Node, value: Node, operands: Sequence[Node]) -> Node:
    if not operands:
        return g("add", value, g("where", g("less", value, g.interval(node).high), 1.0, -1.0))
    return g("not", value) if node.operation.boolean else g(_OTHER_LIMIT[node.op], *operands)
