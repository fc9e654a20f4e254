"""What a model needs from a distribution."""

import abc
import copy
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hastings import _arguments as check
from hastings.graph import Graph, Symbol
from hastings.graph.dispatch import lift, operands_in
from hastings.graph.distributions import FAMILIES
from hastings.graph.symbol import FLOAT
from hastings.model.distributions import given
from hastings.model.distributions.tails import LOG_TAILS
from hastings.model.expressions import ModelGraph

_RANGES: dict[str, Callable[[Any], Any]] = {
    "finite": np.isfinite,
    "a number": lambda v: v == v,
    "positive and finite": lambda v: (v > 0) & (v < np.inf),
    "finite and at least 0": lambda v: (v >= 0) & (v < np.inf),
    "from 0 to 1": lambda v: (v >= 0) & (v <= 1),
    "whole": lambda v: np.isfinite(v) & (v == np.floor(v)),
    "whole and at least 0": lambda v: (v >= 0) & (v < np.inf) & (v == np.floor(v)),
}


class Form(NamedTuple):
    """A log density as a function of the expression u alone, given a and b.

    "normal" is -a u²/2, "gamma" is a log u - b u, "beta" is a log u + b log(1 - u), and
    "dirichlet" is a log u. Whatever else the density holds depends only on what a and b do,
    so a form with no use for b puts its other parameters there.
    """

    kind: str
    u: Any
    a: Any
    b: Any = 0.0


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
    _event = 0  # The axes of one value.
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
        given.labels_of(self, "x", x)
        expression = given.expression(x)
        at = given.values_of(self, "x", x) if expression is None else expression
        symbols = list(operands_in([at, *self._operands()]))
        g = symbols[0].graph if symbols else Graph()
        with np.errstate(all="ignore"):
            bound, point = self._on(g), lift(g, parameter("x", at, "a number"))
            shape = np.broadcast_shapes(point.shape, *bound._shapes())
            point = lift(g, np.broadcast_to(point, shape))
            value = lift(g, bound._log_density(g, point))
        if isinstance(g, ModelGraph):
            g.densities[value.node] = bound, point
        known = value.known()
        return given.labelled_density(value, self, x) if known is None else np.array(known)[()]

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

    @abc.abstractmethod
    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any: ...

    def _support(self) -> tuple[Any, Any]:
        """The bounds that hold whatever the variables are."""
        return -np.inf, np.inf

    def _typical(self) -> tuple[Any, Any]:
        """A value to start near, and for an unbounded one how near."""
        return 0.0, 1.0

    def _forms(self, x: Any) -> list[Form]:
        return []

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
        options = self._standard()
        shapes = [options.pop(name) for name in FAMILIES[self._family].shapes]
        return FAMILIES[self._family].log_density(g, x, *shapes, **options)

    def _standard(self) -> dict[str, Any]:
        return dict(self._parameters)

    def _log_tail(self, g: Graph, x: Any, upper: bool) -> Any:
        """Of P(X > x) if `upper`, and otherwise of P(X <= x)."""
        options = self._standard()
        z = (lift(g, x) - options.pop("loc", 0.0)) / options.pop("scale", 1.0)
        return LOG_TAILS[self._family](g, lift(g, z), upper, **options)

    def _scipy(self) -> Any:
        return getattr(import_module("scipy.stats"), self._family)(**self._standard())

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        return self._scipy().rvs(shape, random_state=rng)

    def _support(self) -> tuple[Any, Any]:
        return self._range

    def _typical(self) -> tuple[Any, Any]:
        scale = np.minimum(self._parameters.get("scale", 1.0), 1.0)
        return self._parameters.get("loc", scale), scale
