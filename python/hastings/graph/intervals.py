"""What can be proved of a node's values, by interval arithmetic.

The proofs are about real numbers: exp(x) is positive and finite for any finite x, though a double
may underflow. A check on what rounding did must look through `Graph.rounded`.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from hastings.graph.nodes import Node

_INF = math.inf


class Interval(NamedTuple):
    """Holds every element that is not NaN. An end that is open is never reached, so an open
    infinity means finite but unbounded."""

    low: float
    high: float
    open_low: bool = False
    open_high: bool = False
    nan: bool = False

    @classmethod
    def of(cls, values: Any) -> "Interval":
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        return cls(low, high, nan=bool(np.isnan(values.max()))) if low == low else ANYTHING

    def holds(self, value: float) -> bool:
        above = self.low < value or (self.low == value and not self.open_low)
        return above and (value < self.high or (self.high == value and not self.open_high))

    @property
    def infinite(self) -> bool:
        return self.holds(_INF) or self.holds(-_INF)

    @property
    def finite(self) -> bool:
        return not (self.nan or self.infinite)

    def is_below(self, other: "Interval", or_equal: bool = False) -> bool:
        """Of the elements that are not NaN."""
        apart = or_equal or self.open_high or other.open_low
        return self.high < other.low or (self.high == other.low and apart)


ANYTHING = Interval(-_INF, _INF, nan=True)
REALS = Interval(-_INF, _INF, True, True)
UNIT = Interval(0.0, 1.0, True, True)
_ZERO, _ONE, _TRUTH = Interval(0.0, 0.0), Interval(1.0, 1.0), Interval(0.0, 1.0)


def _spanning(ends: list[tuple[float, bool]], nan: bool) -> Interval:
    """From values, each with whether it is only approached."""
    low, open_low = min(ends)
    high, reached = max([(value, not is_open) for value, is_open in ends])
    return Interval(low, high, open_low, not reached, nan)


def _ends(a: Interval) -> list[tuple[float, bool]]:
    return [(a.low, a.open_low), (a.high, a.open_high)]


def _hull(*parts: Interval) -> Interval:
    return _spanning([end for part in parts for end in _ends(part)], any(p.nan for p in parts))


def _negative(a: Interval) -> Interval:
    return Interval(-a.high, -a.low, a.open_high, a.open_low, a.nan)


def _add(a: Interval, b: Interval) -> Interval:
    if (a.holds(_INF) and b.holds(-_INF)) or (a.holds(-_INF) and b.holds(_INF)):
        return ANYTHING
    ends = []
    for (x, open_x), (y, open_y) in zip(_ends(a), _ends(b), strict=True):
        if (total := x + y) != total:
            return ANYTHING
        if math.isinf(total):
            ends.append((total, (open_x or math.isfinite(x)) and (open_y or math.isfinite(y))))
        else:  # An end that rounding has moved may be reached.
            ends.append((total, (open_x or open_y) and total - x == y and total - y == x))
    return _spanning(ends, a.nan or b.nan)


def _multiply(a: Interval, b: Interval) -> Interval:
    zero = a.holds(0) or b.holds(0)
    ends = []
    for (x, open_x), (y, open_y) in itertools.product(_ends(a), _ends(b)):
        product = x * y if x and y else 0.0
        if product == 0:
            ends.append((0.0, not zero and not (x and y)))
        elif math.isinf(product):
            ends.append((product, not (a.infinite or b.infinite)))
        else:
            ends.append((product, (open_x or open_y) and 1 in (abs(x), abs(y))))
    undefined = (a.holds(0) and b.infinite) or (b.holds(0) and a.infinite)
    return _spanning(ends, a.nan or b.nan or undefined)


def _reciprocal(a: Interval) -> Interval:
    if a.holds(0):  # It may be either zero.
        return Interval(-_INF, _INF, nan=a.nan)
    if a.high <= 0:
        return _negative(_reciprocal(_negative(a)))
    ends = [(1 / x if x else _INF, is_open and x in (0, 1, _INF)) for x, is_open in _ends(a)]
    return _spanning(ends, a.nan)


def _absolute(a: Interval) -> Interval:
    ends = [(abs(x), is_open) for x, is_open in _ends(a)]
    return _spanning(ends + [(0.0, False)] * a.holds(0), a.nan)


def _maximum(a: Interval, b: Interval) -> Interval:
    (low, open_low), whole = max(_ends(a)[0], _ends(b)[0]), _hull(a, b)
    return whole._replace(low=low, open_low=open_low)


def _rising(
    function: Callable[[float], Any], start: float = -_INF, strictly: bool = True
) -> Callable[..., Interval]:
    """The rule for an increasing function, which is NaN before `start`."""
    exact = (start, 0.0, _INF, 1.0) if function in (np.log, np.sqrt) else (start, 0.0, _INF)

    def apply(a: Interval, *_: Interval) -> Interval:
        if a.low < start:
            if a.high <= start:
                return ANYTHING
            a = a._replace(low=start, open_low=False, nan=True)
        with np.errstate(all="ignore"):
            pairs = [(x, float(function(x)), is_open) for x, is_open in _ends(a)]
        ends = [
            (y, is_open and (x in exact if strictly else math.isinf(y))) for x, y, is_open in pairs
        ]
        return _spanning(ends, a.nan)

    return apply


_exp, _log = _rising(np.exp), _rising(np.log, 0.0)


def _power(base: Interval, exponent: Interval) -> Interval:
    if not _ZERO.is_below(base):
        return ANYTHING
    ordinary = not (base.infinite or exponent.infinite)
    return Interval(0.0, _INF, ordinary, ordinary, base.nan or exponent.nan)


def _finite_on(domain: Interval) -> Callable[[Interval], Interval]:
    return lambda a: REALS._replace(nan=a.nan) if _hull(a, domain)[:4] == domain[:4] else ANYTHING


def _wave(a: Interval) -> Interval:
    return Interval(-1.0, 1.0, nan=not a.finite)


def _compared(a: Interval, b: Interval, or_equal: bool) -> Interval:
    if b.is_below(a, not or_equal):
        return _ZERO
    return _ONE if a.is_below(b, or_equal) and not (a.nan or b.nan) else _TRUTH


def _where(condition: Interval, yes: Interval, no: Interval) -> Interval:
    return no if condition == _ZERO else _hull(yes, no) if condition.holds(0) else yes


def _chain(a: Interval, b: Interval) -> Interval:
    if not a.holds(0):
        return _multiply(a, b)
    return _hull(_multiply(a, b), _ZERO)._replace(nan=a.nan or b.nan or (a.infinite and b.holds(0)))


def _logaddexp(a: Interval, b: Interval, _: Interval) -> Interval:
    return _add(_maximum(a, b), _TRUTH)


_ELEMENTWISE: dict[str, Callable[..., Interval]] = {
    "add": _add,
    "subtract": lambda a, b: _add(a, _negative(b)),
    "multiply": _multiply,
    "divide": lambda a, b: _multiply(a, _reciprocal(b)),
    "chain": _chain,
    "negative": _negative,
    "absolute": _absolute,
    "maximum": _maximum,
    "minimum": lambda a, b: _negative(_maximum(_negative(a), _negative(b))),
    "exp": _exp,
    "log": _log,
    "log1p": _rising(np.log1p, -1.0),
    "sqrt": _rising(np.sqrt, 0.0),
    "expm1": _rising(np.expm1),
    "tanh": _rising(np.tanh),
    "logistic": _rising(lambda x: 1 / (1 + np.exp(-x))),
    "floor": _rising(np.floor, strictly=False),
    "rint": _rising(np.rint, strictly=False),
    "sign": _rising(np.sign, strictly=False),
    "erfc": lambda a: Interval(0.0, 2.0, not a.infinite, not a.infinite, a.nan),
    "power": _power,
    "logaddexp": _logaddexp,
    "log1p_square": _finite_on(REALS),
    "gammaln": _finite_on(Interval(0.0, _INF, True, True)),
    "log_poisson_peak": _finite_on(Interval(0.0, _INF, False, True)),
    "sin": _wave,
    "cos": _wave,
    "less": lambda a, b: _compared(a, b, False),
    "less_equal": lambda a, b: _compared(a, b, True),
    "equal": lambda a, b: _ZERO if a.is_below(b) or b.is_below(a) else _TRUTH,
    "and": lambda a, b: Interval(min(a.low, b.low), min(a.high, b.high)),
    "or": lambda a, b: Interval(max(a.low, b.low), max(a.high, b.high)),
    "not": lambda a: _ONE if a == _ZERO else _TRUTH if a.holds(0) else _ZERO,
    "where": _where,
    "concatenate": _hull,
    **dict.fromkeys(["copy", "slice", "gather", "take", "fixed"], lambda a, *_: a),
    "uniform_variates": lambda _: UNIT,
    **dict.fromkeys(["normal_variates", "input"], lambda *_: REALS),
}


def _total(a: Interval, fewest: float, most: float) -> Interval:
    """Of from `fewest` to `most` elements."""
    return _multiply(a._replace(nan=_add(a, a).nan), Interval(float(fewest), float(most)))


def _of(node: "Node", args: list[Interval]) -> Interval:
    op = node.op
    if node.constant:
        return Interval.of(node.data) if node.size else _ZERO
    if op in ("multiply", "dot") and node.args[0] is node.args[1]:
        args = [_absolute(args[0])] * 2
    if op == "equal" and node.args[0] is node.args[1]:
        return _TRUTH if args[0].nan else _ONE
    if op in _ELEMENTWISE:
        return _ELEMENTWISE[op](*args)
    if op in ("sum", "dot", "matvec", "vecmat", "matmul"):
        count = node.extent[1] if op == "matmul" else node.args[-1].size
        count = max(count, node.args[0].size) if op == "dot" else count
        return _total(functools.reduce(_multiply, args), count, count)
    if op in ("scatter", "put", "cumsum"):
        return _total(args[0], op == "cumsum", node.args[0].size)
    return ANYTHING


class Intervals:
    """Of any node, given those that are `known`, such as a model's variables."""

    def __init__(self) -> None:
        self.known: dict[Node, Interval] = {}

    def __call__(self, output: "Node") -> Interval:
        known, waiting = self.known, [output]
        while waiting:
            node = waiting[-1]
            if node in known:
                waiting.pop()
            elif missing := [argument for argument in node.args if argument not in known]:
                waiting += missing
            else:
                known[node] = _of(node, [known[argument] for argument in node.args])
        return known[output]
