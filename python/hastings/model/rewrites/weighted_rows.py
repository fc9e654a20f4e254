"""Long sums over data as weighted sums over a few of their rows."""

from collections import defaultdict
from collections.abc import Callable

from hastings._common.checks import Floats, Indices
from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, restricted

# Takes the columns of data, and those that are indices. Gives rows and their weights.
_Choice = Callable[[list[Floats], list[Indices]], tuple[Indices, Floats] | None]

_SHORTEST = 100


def over_fewer_rows(g: ModelGraph, output: Node, choose: _Choice) -> Node:
    # Sums of one length take the same rows, since they may be the pieces of one smooth term.
    summands: dict[int, dict[Node, Node]] = defaultdict(dict)
    for node in ancestry([output]):
        if (summand := g.summand(node)) and summand.size >= _SHORTEST and _sources(summand):
            summands[summand.size][node] = summand
    shorter = {}
    for alike in summands.values():
        sources = dict.fromkeys(node for summand in alike.values() for node in _sources(summand))
        tables = [
            node.args[0].data.reshape(node.size, -1) for node in sources if node.op == "matvec"
        ]
        columns = [node.data for node in sources if node.constant]
        columns += [column for table in tables for column in table.T]
        indices = [node.args[1].data for node in sources if node.op == "gather"]
        if chosen := choose(columns, indices):
            rows, weights = chosen[0], g.constant(chosen[1])
            for node, summand in alike.items():
                shorter[node] = g.sum(g("multiply", weights, restricted(g, summand, rows)))
    return Substitution(g, shorter)(output) if shorter else output


def _sources(summand: Node) -> list[Node]:
    """The arrays that make its elements differ, or nothing unless data alone do."""
    order = ancestry([summand], {}, lambda node: node.size == 1 or not node.operation.compute)
    found = [node for node in order if node.size > 1 and not node.operation.compute]
    return found if all(node.op in ("constant", "gather", "matvec") for node in found) else []
