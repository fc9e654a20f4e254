"""What a model needs from a distribution."""

import abc
import copy
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from hastings._common import checks as check
from hastings.graph import Graph, Symbol
from hastings.graph.dispatch import is_known, lift, operands_in
from hastings.graph.families.counting import Magnitude, Special, log_complement
from hastings.graph.families.densities import FAMILIES, PositiveFamily, UnitFamily
from hastings.graph.nodes import ancestry
from hastings.graph.operations.intervals import Interval
from hastings.graph.symbol import FLOAT
from hastings.model.distributions import given
from hastings.model.distributions.links import IDENTITY, Link
from hastings.model.distributions.tails import LOG_TAILS
from hastings.model.distributions.variates import VARIATES
from hastings.model.expressions.graph import ModelGraph

_RANGES: dict[str, Callable[[Any], Any]] = {
    "finite": np.isfinite,
    "a number": lambda v: v == v,
    "positive and finite": lambda v: (v > 0) & (v < np.inf),
    "finite and at least 0": lambda v: (v >= 0) & (v < np.inf),
    "from 0 to 1": lambda v: (v >= 0) & (v <= 1),
    "whole": lambda v: np.isfinite(v) & (v == np.floor(v)),
    "whole and at least 0": lambda v: (v >= 0) & (v < np.inf) & (v == np.floor(v)),
}

# If the mass within a distance d of 0 goes as d**power, then from this power up under 1e-20 of it
# is too small for a double. The same goes for the reciprocal, and too large.
SAFE_POWER = 0.1
# An interval with under this share of the smaller tail beyond it is too narrow for a difference.
_LOG_NARROW = -1e-7
_NEARLY_FLAT = 1e-4


def parameter(name: str, value: Any, must_be: str = "finite") -> Any:
    """A checked array, or a copy of an expression."""
    if (expression := given.expression(value)) is not None:
        return expression.astype(FLOAT)
    array = check.real_array(name, value)
    check.require(name, array, _RANGES[must_be](array), must_be)
    return array


def positive(name: str, value: Any) -> Any:
    return parameter(name, value, "positive and finite")


def spelling(owner: object, **options: Any) -> tuple[str, Any]:
    """The one option that was given."""
    chosen = [(name, value) for name, value in options.items() if value is not None]
    if len(chosen) != 1:
        raise TypeError(
            f"{type(owner).__name__} takes exactly one of "
            f"{', '.join(f'{name}=' for name in options)}; got {len(chosen)}."
        )
    return chosen[0]


class Distribution(abc.ABC):
    """The base of the distributions. Parameters are numbers, arrays or expressions of variables.

    Its methods see them all as symbols of one graph, or for draws and starts all as arrays.
    """

    _discrete = False
    _proper = True
    _event = 0  # The axes of one value.
    _link: Link = IDENTITY
    _parameter_events: ClassVar[Mapping[str, int]] = {}
    _limits: ClassVar[tuple[str, ...]] = ("low", "high")  # The arguments that a value may equal.
    _sums_to_one = False
    _given = given.Given()

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            cls.__init__ = given.noting_arguments(cls.__init__)  # type: ignore[method-assign]

    def __init__(self, **parameters: Any) -> None:
        self._parameters = parameters

    def log_density(self, x: Any) -> Any:
        """At numbers, or at an expression of a model's variables, as for `Model.factor`."""
        return self._evaluated(lambda law, g, x: law._log_density(g, x), density=True, x=x)

    def log_cdf(self, x: Any) -> Any:
        """The logarithm of P(X <= x), however small that is."""
        return self._evaluated(lambda law, g, x: law._log_beyond(g, x, False), x=x)

    def log_survival(self, x: Any) -> Any:
        """The logarithm of P(X > x), however small that is."""
        return self._evaluated(lambda law, g, x: law._log_beyond(g, x, True), x=x)

    def log_mass(self, low: Any, high: Any) -> Any:
        """The logarithm of P(low <= X <= high), however far out or narrow the interval is."""
        return self._evaluated(lambda law, g, *ends: law._log_mass(g, *ends), low=low, high=high)

    @np.errstate(all="ignore")
    def _evaluated(self, formula: Callable[..., Any], density: bool = False, **points: Any) -> Any:
        g, bound, symbols = self._at(**points)
        value = lift(g, formula(bound, g, *symbols))
        if (known := value.known()) is not None:
            return np.array(known)[()]
        if isinstance(g, ModelGraph):
            operands = dict.fromkeys(symbol.node for symbol in [*symbols, *bound._operands()])
            g.guards.update(node for node in ancestry([value.node], operands) if node.op == "where")
            if density:
                g.densities[value.node] = bound, symbols[0]
        return given.labelled_density(value, self, next(iter(points.values())))

    def _at(self, **points: Any) -> tuple[Graph, Self, list[Symbol]]:
        """Itself and the points on one graph, with the points broadcast against its parameters."""
        for name, x in points.items():
            given.labels_of(self, name, x)
            expression = given.expression(x)
            points[name] = given.values_of(self, name, x) if expression is None else expression
        operands = list(operands_in([*points.values(), *self._operands()]))
        g = operands[0].graph if operands else Graph()
        bound = self._on(g)
        symbols = [lift(g, parameter(name, x, "a number")) for name, x in points.items()]
        shape = np.broadcast_shapes(*(symbol.shape for symbol in symbols), *bound._shapes())
        return g, bound, [lift(g, np.broadcast_to(symbol, shape)) for symbol in symbols]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _mapped(self, function: Callable[[Any, int], Any]) -> Self:
        """With `function(parameter, its axes for one value)` for each parameter."""
        other = copy.copy(self)
        other._parameters = {
            name: value._mapped(function)
            if isinstance(value, Distribution)
            else function(value, self._parameter_events.get(name, 0))
            for name, value in self._parameters.items()
        }
        return other

    def _on(self, g: Graph) -> Self:
        return self._mapped(lambda value, _: lift(g, value))

    def _operands(self) -> list[Any]:
        found: list[Any] = []
        self._mapped(lambda value, _: found.append(value))
        return found

    def _shapes(self) -> list[tuple[int, ...]]:
        """What each parameter implies for the shape of the values."""
        found: list[tuple[int, ...]] = []
        self._mapped(lambda v, event: found.append(v.shape[: v.ndim - event] + self._event_shape()))
        return found

    def _event_shape(self) -> tuple[int, ...]:
        return ()

    @abc.abstractmethod
    def _log_density(self, g: Graph, x: Any) -> Any: ...

    def _linked_log_density(self, g: Graph, x: Any) -> Any:
        """That of the value on the scale of `_link`, in one piece: the Jacobian would cancel."""
        return self._log_density(g, x)

    def _is_valid(self, g: Graph) -> Any:
        """Of one number: whether the parameters are in their ranges, so that its mass is 1."""
        return np.True_

    def _may_lose_digits(self, interval: Callable[[Any], Interval]) -> bool:
        """Whether it may have mass where only the scale of `_link` tells values apart."""
        return False

    @abc.abstractmethod
    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        """On the scale of `_link`."""

    def _log_tail(self, g: Graph, x: Any, upper: bool) -> Any:
        """Of P(X > x) if `upper`, and otherwise of P(X <= x), for a finite x."""
        raise TypeError(
            f"{type(self).__name__} has no tail probabilities. They are for proper distributions "
            "of one ordered number."
        )

    def _log_beyond(self, g: Graph, x: Any, upper: bool) -> Any:
        """The same for any x. Infinities stay out of the formula, where they spoil gradients."""
        infinite = np.isinf(known_or(x, 0.0))
        whole = np.where((known_or(x, 0.0) < 0) == upper, 0.0, -np.inf)
        if np.all(infinite):
            return whole
        return np.where(infinite, whole, self._log_tail(g, np.where(infinite, 1.0, x), upper))

    def _log_mass(self, g: Graph, low: Any, high: Any) -> Any:
        """Of the values from `low` to `high`, both included."""
        low, high = (np.ceil(low), np.floor(high)) if self._discrete else (low, high)
        before = low - 1 if self._discrete else low
        from_low, to_high = self._log_beyond(g, before, True), self._log_beyond(g, high, False)
        if np.all(known_or(high, 0.0) == np.inf):
            return from_low
        if np.all(known_or(low, 0.0) == -np.inf):
            return to_high
        upper = from_low < to_high  # The smaller tails cancel less.
        outer = np.where(upper, from_low, to_high)
        inner = np.where(upper, self._log_beyond(g, high, True), self._log_beyond(g, before, False))
        gap = np.minimum(inner - outer, 0.0)
        # Where even they cancel, the density hardly changes, and the midpoint rule is better.
        middle = low / 2 + high / 2
        at_low, at_middle = (
            self._log_density(g, lift(g, x))
            for x in (low, np.floor(middle) if self._discrete else middle)
        )
        flat = abs(at_middle - at_low) < _NEARLY_FLAT
        midpoint, difference = at_middle + np.log(high - before), outer + log_complement(gap)
        if self._link is not IDENTITY:  # Under tiny shapes it is flat on the scale of the link.
            start, end = map(self._link.forward, (low, high))
            at_middle = self._linked_log_density(g, lift(g, self._link.inverse((start + end) / 2)))
            wide = end - start > _NEARLY_FLAT
            midpoint, flat = np.where(wide, at_middle + np.log(end - start), midpoint), flat | wide
        mass = np.where((gap > _LOG_NARROW) & flat, midpoint, difference)
        return np.where((high <= before) | (outer == -np.inf), -np.inf, mass)

    def _support(self) -> tuple[Any, Any]:
        """The bounds that hold whatever the variables are."""
        return -np.inf, np.inf

    def _is_on(self, low: float, high: float) -> bool:
        """Whether its parameters are known, and give it just this support."""
        least, most = self._support()
        return is_known(self._operands()) and bool(np.all((least == low) & (most == high)))

    def _typical(self) -> tuple[Any, Any]:
        """A value to start near, and for an unbounded one how near."""
        return 0.0, 1.0

    def _location_and_scale(self) -> tuple[Any, Any] | None:
        """If standardising by these gives a law with no variable in it."""
        return None


def known_or(value: Any, otherwise: float) -> Any:
    known = value.known() if isinstance(value, Symbol) else value
    return otherwise if known is None else known


class Standard(Distribution):
    """One of the graph's families, whose parameters are named as in SciPy."""

    _family: ClassVar[str]
    _range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def _log_density(self, g: Graph, x: Any) -> Any:
        return self._by(FAMILIES[self._family].log_density, g, x)

    def _linked_log_density(self, g: Graph, x: Any) -> Any:
        family = FAMILIES[self._family]
        linked = isinstance(family, PositiveFamily | UnitFamily)
        return self._by(family.linked if linked else family.log_density, g, x)  # type: ignore[attr-defined]

    def _by(self, formula: Callable[..., Any], g: Graph, x: Any) -> Any:
        options = self._standard()
        shapes = [options.pop(name) for name in FAMILIES[self._family].shapes]
        return formula(g, x, *shapes, **options)

    def _standard(self) -> dict[str, Any]:
        return dict(self._parameters)

    def _log_tail(self, g: Graph, x: Any, upper: bool) -> Any:
        tail = LOG_TAILS[self._family](Special(g), x, upper, **self._tail_parameters())
        return tail + np.where(self._is_valid(g), 0.0, np.nan)

    def _tail_parameters(self) -> dict[str, Any]:
        return self._standard()

    def _is_valid(self, g: Graph | None = None) -> Any:
        family, options = FAMILIES[self._family], self._standard()
        scale = options.get("scale", 1.0)
        valid = family.valid(*(options[name] for name in family.shapes))
        valid = valid & (isinstance(scale, Magnitude) or scale > 0)
        for value in self._parameters.values():
            valid = valid & (value == value)
        return valid

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        if not np.all(self._is_valid()):
            raise ValueError("its parameters are not valid at some draws of the variables.")
        return VARIATES[self._family](rng, shape, **self._standard())

    def _support(self) -> tuple[Any, Any]:
        return self._range

    def _typical(self) -> tuple[Any, Any]:
        scale = np.minimum(self._parameters.get("scale", 1.0), 1.0)
        return self._parameters.get("loc", scale), scale
