"""Reads bounds on single coordinates off the guards of a traced function."""

from collections.abc import Iterable, Iterator

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout
from hastings.graph import Node

# How far from a bound it is tested: as a share of its distance from the start, and of its size.
_NEAR, _NEAREST = 1e-7, 1e-12
_MOST_TESTED_OUTSIDE = 1024  # Each costs a call, whose own cost grows with the dimension.
_MOST_TESTED_INSIDE = 8  # On each side. Coordinates share a point where there are more.


def narrowed(layout: Layout, requires: Iterable[tuple[Node, bool]]) -> Layout:
    """`layout` within the closed ranges outside which some requirement fails."""
    low, high = layout.low.copy(), layout.high.copy()
    waiting = list(requires)
    seen = set()
    while waiting:
        if (requirement := waiting.pop()) in seen:
            continue
        seen.add(requirement)
        condition, truth = requirement
        op, args = condition.op, condition.args
        if op == "not":
            waiting.append((args[0], not truth))
        elif op == ("and" if truth else "or"):
            waiting += [(argument, truth) for argument in args]
        elif op == "less" and not truth and args[0].fill == 0 and _counts(args[1]):
            waiting.append((args[1].args[0] if args[1].op == "sum" else args[1], False))
        elif op in ("less", "less_equal"):
            smaller, larger = args if truth else args[::-1]
            if smaller.constant:
                _limit(np.fmax, low, larger, smaller.data)
            elif larger.constant and smaller.op == "absolute":
                _limit(np.fmax, low, smaller.args[0], -larger.data)
                _limit(np.fmin, high, smaller.args[0], larger.data)
            elif larger.constant:
                _limit(np.fmin, high, smaller, larger.data)
    wide = low < high
    low, high = np.where(wide, low, layout.low), np.where(wide, high, layout.high)
    return Layout.of(layout.dim, low, high, layout.integer, layout.variables)


def probes(declared: Layout, layout: Layout, start: Floats) -> Iterator[tuple[Floats, bool]]:
    """Points just on both sides of the bounds that were not declared, and whether each is outside.
    All are within those that were."""
    for edges, before, outward in (layout.low, declared.low, -1), (layout.high, declared.high, 1):
        if not (moved := np.flatnonzero(edges != before)).size:
            continue
        edge, whole = edges[moved], layout.integer[moved]
        distance = abs(start[moved] - edge)
        step = np.maximum(_NEAR * np.where(distance > 0, distance, 1.0), _NEAREST * abs(edge))
        room = abs(before[moved] - edge)
        outside = edge + outward * np.where(whole, 1.0, np.minimum(step, room / 2))
        inside = edge - outward * np.where(whole, 0.0, np.minimum(step, distance))
        beyond = np.flatnonzero((outside != edge) & (whole | (outside != before[moved])))
        chosen = np.linspace(0, len(beyond) - 1, min(len(beyond), _MOST_TESTED_OUTSIDE))
        for k in beyond[chosen.round().astype(int)]:
            yield _with(start, moved[k], outside[k]), True
        for k in range(groups := min(len(moved), _MOST_TESTED_INSIDE)):
            yield _with(start, moved[k::groups], inside[k::groups]), False


def _with(start: Floats, coordinates: Indices, values: Floats) -> Floats:
    point = start.copy()
    point[coordinates] = values
    return point


def _counts(node: Node) -> bool:
    return (node.args[0] if node.op == "sum" else node).operation.boolean


def _limit(tighter: np.ufunc, edges: Floats, node: Node, limits: Floats) -> None:
    while node.op in ("subtract", "divide") and node.args[1].constant:  # As in (x - loc) / scale.
        term = node.args[1].data
        if not (np.isfinite(term) & ((term > 0) | (node.op == "subtract"))).all():
            return
        node, limits = node.args[0], limits + term if node.op == "subtract" else limits * term
        # Rounding must not cut off an integer at the edge.
        near = np.isclose(limits, np.round(limits), rtol=1e-14, atol=0)
        limits = np.where(near, np.round(limits), limits)
    if (coordinates := _coordinates(node)) is not None:
        tighter.at(edges, *np.broadcast_arrays(coordinates, limits))


def _coordinates(node: Node) -> Indices | None:
    """The coordinate that each element is, if all are."""
    if node.op == "input":
        return np.arange(node.size)
    if node.op == "concatenate":
        parts = [found for part in node.args if (found := _coordinates(part)) is not None]
        return np.concatenate(parts) if len(parts) == len(node.args) else None
    if node.op not in ("slice", "gather") or (source := _coordinates(node.args[0])) is None:
        return None
    return (
        source[node.extent[0] :][: node.size] if node.op == "slice" else source[node.args[1].data]
    )
