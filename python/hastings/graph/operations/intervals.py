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
        if not values.size:
            return REALS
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


Rule = Callable[["Node", list[Interval]], Interval]

ANYTHING = Interval(-_INF, _INF, nan=True)
REALS = Interval(-_INF, _INF, True, True)
POSITIVE = Interval(0.0, _INF, True, True)
UNIT = Interval(0.0, 1.0, True, True)
_ZERO, _ONE, _TRUTH = Interval(0.0, 0.0), Interval(1.0, 1.0), Interval(0.0, 1.0)


def _spanning(ends: list[tuple[float, bool]], nan: bool) -> Interval:
    """From values, each with whether it is only approached."""
    low, open_low = min(ends)
    high, reached = max([(value, not is_open) for value, is_open in ends])
    return Interval(low, high, open_low, not reached, nan)


def _ends(a: Interval) -> list[tuple[float, bool]]:
    return [(a.low, a.open_low), (a.high, a.open_high)]


def hull(*parts: Interval) -> Interval:
    return _spanning([end for part in parts for end in _ends(part)], any(p.nan for p in parts))


def negative(a: Interval) -> Interval:
    return Interval(-a.high, -a.low, a.open_high, a.open_low, a.nan)


def add(a: Interval, b: Interval) -> Interval:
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


def multiply(a: Interval, b: Interval) -> Interval:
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
        return negative(_reciprocal(negative(a)))
    ends = [(1 / x if x else _INF, is_open and x in (0, 1, _INF)) for x, is_open in _ends(a)]
    return _spanning(ends, a.nan)


def absolute(a: Interval) -> Interval:
    ends = [(abs(x), is_open) for x, is_open in _ends(a)]
    return _spanning(ends + [(0.0, False)] * a.holds(0), a.nan)


def maximum(a: Interval, b: Interval) -> Interval:
    (low, open_low), whole = max(_ends(a)[0], _ends(b)[0]), hull(a, b)
    return whole._replace(low=low, open_low=open_low)


def rising(function: Callable[[float], Any], start: float = -_INF, strictly: bool = True) -> Rule:
    """The rule for an increasing function, which is NaN before `start`."""
    exact = (start, 0.0, _INF, 1.0) if function in (np.log, np.sqrt) else (start, 0.0, _INF)

    def apply(node: "Node", args: list[Interval]) -> Interval:
        a = args[0]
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


def power(base: Interval, exponent: Interval) -> Interval:
    if not _ZERO.is_below(base):
        return ANYTHING
    ordinary = not (base.infinite or exponent.infinite)
    return Interval(0.0, _INF, ordinary, ordinary, base.nan or exponent.nan)


def finite_on(domain: Interval) -> Rule:
    return of(
        lambda a: REALS._replace(nan=a.nan) if hull(a, domain)[:4] == domain[:4] else ANYTHING
    )


def wave(a: Interval) -> Interval:
    return Interval(-1.0, 1.0, nan=not a.finite)


def compared(a: Interval, b: Interval, or_equal: bool) -> Interval:
    if b.is_below(a, not or_equal):
        return _ZERO
    return _ONE if a.is_below(b, or_equal) and not (a.nan or b.nan) else _TRUTH


def where(condition: Interval, yes: Interval, no: Interval) -> Interval:
    return no if condition == _ZERO else hull(yes, no) if condition.holds(0) else yes


def chain(a: Interval, b: Interval) -> Interval:
    if not a.holds(0):
        return multiply(a, b)
    return hull(multiply(a, b), _ZERO)._replace(nan=a.nan or b.nan or (a.infinite and b.holds(0)))


def logaddexp(a: Interval, b: Interval, _: Interval) -> Interval:
    return add(maximum(a, b), _TRUTH)


def subtract(a: Interval, b: Interval) -> Interval:
    return add(a, negative(b))


def divide(a: Interval, b: Interval) -> Interval:
    return multiply(a, _reciprocal(b))


def minimum(a: Interval, b: Interval) -> Interval:
    return negative(maximum(negative(a), negative(b)))


def erfc(a: Interval) -> Interval:
    return Interval(0.0, 2.0, not a.infinite, not a.infinite, a.nan)


def both(a: Interval, b: Interval) -> Interval:
    return Interval(min(a.low, b.low), min(a.high, b.high))


def either(a: Interval, b: Interval) -> Interval:
    return Interval(max(a.low, b.low), max(a.high, b.high))


def opposite(a: Interval) -> Interval:
    return _ONE if a == _ZERO else _TRUTH if a.holds(0) else _ZERO


def of(function: Callable[..., Interval]) -> Rule:
    """The rule that needs only the operands' intervals."""
    return lambda node, args: function(*args)


def always(interval: Interval) -> Rule:
    return lambda node, args: interval


def of_first(node: "Node", args: list[Interval]) -> Interval:
    return args[0]


def of_equality(node: "Node", args: list[Interval]) -> Interval:
    a, b = args
    if node.args[0] is node.args[1]:
        return _TRUTH if a.nan else _ONE
    return _ZERO if a.is_below(b) or b.is_below(a) else _TRUTH


def of_search(node: "Node", args: list[Interval]) -> Interval:
    return Interval(0.0, float(node.extent[0]))


def of_product(node: "Node", args: list[Interval]) -> Interval:
    if node.op in ("multiply", "dot") and node.args[0] is node.args[1]:
        args = [absolute(args[0])] * 2
    return functools.reduce(multiply, args)


def of_products(node: "Node", args: list[Interval]) -> Interval:
    """Each element is a sum of as many of them."""
    count = node.extent[1] if node.op == "matmul" else node.args[-1].size
    count = max(count, node.args[0].size) if node.op == "dot" else count
    return _total(of_product(node, args), count, count)


def of_groups(node: "Node", args: list[Interval]) -> Interval:
    return _total(args[0], 0, node.args[0].size)


def of_running_sums(node: "Node", args: list[Interval]) -> Interval:
    return _total(args[0], 1, node.args[0].size)


def _total(a: Interval, fewest: float, most: float) -> Interval:
    """Of from `fewest` to `most` elements."""
    return multiply(a._replace(nan=add(a, a).nan), Interval(float(fewest), float(most)))
