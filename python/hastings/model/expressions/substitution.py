"""Putting other nodes in the place of some, and taking some elements of one."""

from collections.abc import Callable, Mapping, Sequence

from hastings._common.checks import Indices
from hastings.graph import Node
from hastings.graph.compile.fusion import before_jumps
from hastings.graph.nodes import ancestry
from hastings.model.expressions.graph import ModelGraph


class Substitution:
    """Replaces nodes, all at once: what is put in is not searched again."""

    def __init__(self, graph: ModelGraph, replacements: Mapping[Node, Node]) -> None:
        self.graph, self._done = graph, dict(replacements)

    def __call__(self, output: Node) -> Node:
        done = self._done
        for node in ancestry([output], done):
            args = tuple([done[argument] for argument in node.args])
            done[node] = node if args == node.args else self._rebuilt(node, args)
        return done[output]

    def _rebuilt(self, node: Node, args: tuple[Node, ...]) -> Node:
        return self.graph.rebuilt(node, args)


def rewritten(g: ModelGraph, outputs: Sequence[Node], rule: Callable[[Node], Node]) -> list[Node]:
    """Puts `rule(node)` in place of each node, whose arguments have been through it already.
    Nodes whose rounding matters are spared."""
    done: dict[Node, Node] = {}
    exact = before_jumps(order := ancestry(outputs))
    for node in order:
        args = tuple([done[argument] for argument in node.args])
        new = node if args == node.args else g.rebuilt(node, args)
        done[node] = new if node in exact else rule(new)
    return [done[output] for output in outputs]


def leaves(*outputs: Node) -> list[Node]:
    return [node for node in ancestry(outputs) if node.op == "leaf"]


def restricted(g: ModelGraph, output: Node, rows: Indices) -> Node:
    """Those elements of a node, computed without the others as far as that is easy."""
    done: dict[Node, Node] = {}
    waiting = [output]
    while waiting:
        node = waiting[-1]
        inward = node.operation.compute and node.op != "copy" and node.size > 1
        parts = node.args[1:] if node.op == "take" else node.args if inward else ()
        if missing := [part for part in parts if part.size > 1 and part not in done]:
            waiting += missing
            continue
        waiting.pop()
        args = [done.get(part, part) for part in parts]
        if inward:
            done[node] = g.expand(g(node.op, *args), len(rows))
        elif node.op == "take" and not args[0].constant:
            done[node] = g.take(node.args[0], args[0])
        elif node.op == "matvec":
            table = node.args[0].data.reshape(node.size, -1)
            done[node] = g.matvec(g.constant(table[rows]), node.args[1])
        else:
            done[node] = g.gather(node, rows)
    return done[output]
