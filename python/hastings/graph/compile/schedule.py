"""Orders the nodes of a graph, and fuses those on long arrays into loops over tiles."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from hastings._core import core
from hastings.graph.nodes import Node, ancestry

# An array that two loops need is kept if it is no longer than this, and otherwise computed twice.
_LONGEST_KEPT = 1 << 14


@dataclass
class Stage:
    """Nodes that run once, or for each tile of `length` elements. Of the latter, only those in
    `whole` outlast their tile."""

    length: int
    nodes: list[Node]
    whole: set[Node] = field(default_factory=set)


def span(node: Node) -> int:
    """The number of elements that a node's routine works through."""
    if not node.operation.reducing:
        return node.size
    return node.args[1].size if node.op == "vecmat" else max(a.size for a in node.args)


def streams(node: Node, k: int) -> bool:
    """Whether a node in a loop takes its operand `k` tile by tile."""
    return k in node.operation.streamed and node.args[k].size > 1


def schedule(outputs: Sequence[Node]) -> list[Stage]:
    # A node's level is the number of loops that must end, one after another, before it can start.
    levels: dict[Node, int] = {}
    looped: set[Node] = set()
    whole = set(outputs)
    once: dict[int, list[Node]] = defaultdict(list)
    for node in ancestry(outputs):
        in_loop = bool(node.operation.streamed) and span(node) > 2 * core.tile
        level = 0
        for k, argument in enumerate(node.args):
            waits = argument in looped and not (
                in_loop and not argument.operation.reducing and streams(node, k)
            )
            if waits:
                whole.add(argument)
            level = max(level, levels[argument] + waits)
        levels[node] = level
        if in_loop:
            looped.add(node)
        elif node.args:
            once[level].append(node)

    loops: dict[int, dict[int, list[Node]]] = defaultdict(lambda: defaultdict(list))
    for node in sorted(whole & looped, key=lambda node: node.number):
        loops[levels[node]][span(node)].append(node)
    stages = []
    homes: dict[Node, Stage] = {}
    for level in range(max(levels.values(), default=-1) + 1):
        stages.append(Stage(0, once[level]))
        for length, results in loops[level].items():
            stages.append(_loop(length, results, looped, homes))
    return stages


def _loop(length: int, results: list[Node], looped: set[Node], homes: dict[Node, Stage]) -> Stage:
    """The loop that makes these results, with all that streams into them."""
    stage = Stage(length, [], set(results))
    members, waiting = set(results), list(results)
    while waiting:
        for argument in waiting.pop().args:
            if argument in members or argument not in looped:
                continue
            home = homes.get(argument)
            if home is not None and (argument in home.whole or length <= _LONGEST_KEPT):
                home.whole.add(argument)
            else:
                members.add(argument)
                waiting.append(argument)
    stage.nodes = sorted(members, key=lambda node: node.number)
    homes.update(dict.fromkeys(members, stage))
    return stage
