"""Digests of what a target is made of. They are the same in every process of one build.

They overlook what changes from one run of a script to the next: the order of a set's terms or of a
query's rows, and the last digits of what was computed. Where those matter, they show at the draws.
"""

import dataclasses
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hastings.graph import Node
from hastings.graph.nodes import ancestry

_MODULUS = 2**64
_DROPPED_BITS = 29  # What is left has the precision of float32, and the range of float64.
_PASSED = 0
_SIGNS = {"add": (1, 1), "subtract": (1, -1), "negative": (-1,)}


def of_data(value: Any) -> int:
    """Of numbers, strings and arrays, in lists, dicts and dataclasses. Other objects are passed."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        items = ((name, of_data(item)) for name, item in value.items())
        return _of_text(sorted(item for item in items if item[1] != _PASSED))
    if isinstance(value, list | tuple):
        return _of_text(list(map(of_data, value)))
    if isinstance(value, np.ndarray | float):
        return _of_text((np.shape(value), _of_bytes(_rounded(value).data)))
    return _of_text(value) if isinstance(value, int | str) else _PASSED


def of_rows(*columns: Any) -> int:
    """Of the rows of a table, in any order."""
    bits = np.zeros(len(columns[0]), np.uint64)
    for column in np.column_stack(columns).T:
        bits = _scrambled(bits + _rounded(column))
    return int(bits.sum())


def of_nodes(outputs: Sequence[Node], names: Mapping[Node, str] | None = None) -> list[int]:
    """A node's digest comes from its operation and its arguments' digests, and a leaf's from its
    name. A run of sums, or of products, goes by the total of its operands' digests."""
    digests: dict[Node, int] = {}
    totals: dict[Node, int] = {}
    for node in ancestry(outputs):
        op, args = node.op, node.args
        parts: Any
        if op in _SIGNS:
            terms = (totals[a] if a.op in _SIGNS else digests[a] for a in args)
            op, parts = "add", total(map(int.__mul__, terms, _SIGNS[op]))
            totals[node] = parts
        elif node.operation.commutes:
            parts = totals[node] = total(totals[a] if a.op == op else digests[a] for a in args)
        elif node.constant:
            parts = _of_multiset(node.data)
        elif names and node in names:
            parts = names[node]
        else:
            parts = node.extent, [digests[argument] for argument in args]
        digests[node] = _of_text((op, node.size, parts))
    return [digests[output] for output in outputs]


def total(digests: Iterable[int]) -> int:
    return sum(digests) % _MODULUS


def _of_text(value: Any) -> int:
    return _of_bytes(ascii(value).encode())


def _of_bytes(content: Any) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest())


def _of_multiset(values: Any) -> int:
    bits = _rounded(values)
    return int(bits[0] if len(bits) == 1 else _scrambled(bits).sum())


def _scrambled(bits: Any) -> Any:
    for _ in range(2):  # The scrambling of SplitMix64, so that no two changes cancel in the sum.
        bits *= np.uint64(0xBF58476D1CE4E5B9)
        bits ^= bits >> np.uint64(31)
    return bits


def _rounded(values: Any) -> Any:
    bits = np.add(np.ravel(values), 0.0, dtype=np.float64).view(np.uint64)  # -0 becomes 0.
    bits += np.uint64(1 << (_DROPPED_BITS - 1))
    bits >>= np.uint64(_DROPPED_BITS)
    return bits
