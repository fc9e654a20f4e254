import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings.graph import Symbol
from hastings.graph.dispatch import lift
from hastings.graph.numpy_rules.admission import admit, variable_in
from hastings.graph.symbol import FLOAT, INTEGER
from hastings.model import predictive
from hastings.model.distributions import (
    Censored,
    Distribution,
    IntervalCensored,
    Multinomial,
    given,
)
from hastings.model.distributions.multivariate import Constrained
from hastings.model.expressions.constants import MissingValues
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import leaves
from hastings.model.likelihood import NotKept, Observed
from hastings.model.variables import Latent, Term, between
from hastings.results.result import Result


class Model:
    """A joint distribution, stated one variable at a time. `sample` derives its sampler.

    Variables are arrays: NumPy's functions, `@` and indexing work on them.
    """

    def __init__(self) -> None:
        self._graph = ModelGraph()
        self._latents: list[Latent] = []
        self._terms: list[Term] = []
        self._observed: list[Term] = []
        self._derived: dict[str, Symbol] = {}
        self._factors: list[str] = []
        self._names: set[str] = set()
        self._missing_values = MissingValues(self._graph.guards)

    def latent(self, name: str, dist: Distribution, shape: Any = None) -> Any:
        """An unknown with the prior `dist`. By default it has the shape of the parameters."""
        with self._adding(name, dist) as (g, dist):
            if isinstance(dist, Censored | IntervalCensored | Multinomial):
                raise TypeError(f"{type(dist).__name__} is only for observations; see observe.")
            shape = _shape_for(dist, None if shape is None else _read_shape(shape))
            auxiliary = None
            if isinstance(dist, Constrained):
                low = dist._state_bounds(shape)
                high = np.full(low.shape, np.inf)
                state = g.leaf(low.size, between(low, high))
                value, extra = dist._from_state(g.array(state, *low.shape))
                auxiliary = extra.node
            else:
                low, high = _bounds(dist, shape)
                state = g.leaf(math.prod(shape), between(low, high, dist._discrete))
                value = Symbol.of(g, state, shape, INTEGER if dist._discrete else FLOAT)
            prior = self._term(name, dist, value)
            self._latents.append(
                Latent(
                    name,
                    shape,
                    state,
                    value.node,
                    low.ravel(),
                    high.ravel(),
                    dist,
                    prior,
                    auxiliary,
                )
            )
            return given.labelled_variable(value.copy()[()] if shape else value, dist)

    def observe(self, name: str, dist: Distribution, data: ArrayLike) -> Any:
        """Data from `dist`. Elements that are NaN or masked become the latent `name_missing`.

        Returns the data, with those variables in place of the missing values.
        """
        with self._adding(name, dist) as (g, dist):
            values = given.observed(dist, data)
            _shape_for(dist, values.shape)
            low, high = _bounds(dist, values.shape)
            if isinstance(dist, IntervalCensored):
                _require_intervals(values)
            else:
                _require_possible(name, values, low, high, dist._discrete)
            node, missing = g.constant(values), np.flatnonzero(np.isnan(values))
            if missing.size:
                if isinstance(dist, Censored | Multinomial | Constrained):
                    raise ValueError(
                        f"{type(dist).__name__} data cannot have missing values. Leave them out."
                    )
                self._require_new(imputed := f"{name}_missing")
                low, high = low.ravel()[missing], high.ravel()[missing]
                state = g.leaf(missing.size, between(low, high, dist._discrete))
                node = g.spliced(g.constant(np.nan_to_num(values)), missing, state)
            whole = dist._discrete and not isinstance(dist, IntervalCensored)
            value = lift(g, Symbol.of(g, node, values.shape, INTEGER if whole else FLOAT))
            self._observed.append(term := self._term(name, dist, value))
            if missing.size:
                self._latents.append(
                    Latent(
                        imputed, missing.shape, state, state, low, high, dist, term, missing=missing
                    )
                )
                self._names.add(imputed)
            return given.labelled_variable(value.copy()[()], dist, data)

    def derive(self, name: str, expression: Any) -> Any:
        """Reports a function of the variables with the draws, and returns it."""
        with self._adding(name):
            self._derived[name] = self._own(expression).copy()
            return expression

    def factor(self, name: str, log_density: Any) -> None:
        """Adds every element of an expression to the log density."""
        with self._adding(name):
            value = self._missing_values.refused(self._own(log_density))
            if value.dtype == bool:
                raise TypeError("it is a condition. Write np.where(condition, 0, -np.inf).")
            g = self._graph
            for node in g.summands(value.node):
                shape = value.shape if node is value.node else (node.size,) * (node.size > 1)
                self._terms.append(Term(name, node, shape, *g.densities.get(node, (None, None))))
            self._factors.append(name)

    def log_density(self, values: Mapping[str, ArrayLike]) -> Any:
        """The joint log density at values of all the latents, which may have leading axes."""
        leading, places, states = predictive.side_by_side(self._latents, values)
        g = self._graph
        total = g.defined(g.total(g.sum(term.node) for term in self._terms))
        with np.errstate(all="ignore"):
            (found,) = predictive.at_values(g, [total], places, states)
        return np.broadcast_to(found, (len(states), 1)).reshape(leading).copy()[()]

    def log_likelihood(self, result: Any) -> dict[str, Floats]:
        """For each observed variable, the log density of each observation at each draw, as an
        array (chain, draw, ...). Missing observations get NaN, and a vector that is partly missing
        gets the marginal density of what was seen."""
        if not isinstance(result, Result):
            raise TypeError(f"result must be what sample returned; got {check.show(result)}.")
        try:
            return {y.name: Observed(self, y).log_likelihood(result) for y in self._observed}
        except NotKept as error:
            raise ValueError(f"There is no log likelihood: {error}.") from None

    def prior_predictive(self, draws: int = 1000, rng: Any = None) -> dict[str, NDArray[Any]]:
        """Draws of every variable, as arrays (draw, ...), that ignore the data's values."""
        if self._factors:
            raise ValueError(
                f"The factor {self._factors[0]!r} has no draws. For the prior, sample a model "
                "without "
                "the observations."
            )
        count, generator = check.count("draws", draws), check.generator(rng)
        return predictive.from_prior(
            self._graph, self._latents, self._terms, self._derived, count, generator
        )

    def posterior_predictive(self, result: Any, rng: Any = None) -> dict[str, NDArray[Any]]:
        """For each observed variable, new data at each draw, as an array (chain, draw, ...)."""
        return predictive.from_posterior(
            self._graph, self._latents, self._observed, result, check.generator(rng)
        )

    def __repr__(self) -> str:
        latents, observed = ([p.name for p in parts] for parts in (self._latents, self._observed))
        return f"<Model of {check.show(latents)}, given {check.show(observed)}>"

    @contextmanager
    def _adding(self, name: str, *dists: Any) -> Iterator[Any]:
        """Takes the name if all goes well, and otherwise puts it in the error."""
        self._require_new(name)
        try:
            with np.errstate(all="ignore"):
                for dist in dists:
                    if not isinstance(dist, Distribution):
                        raise TypeError(
                            "dist must be a distribution, such as Normal(0, sd=1); got "
                            f"{check.show(dist)}."
                        )
                own = [
                    d._mapped(lambda v, _: self._missing_values.refused(self._own(v)))
                    for d in dists
                ]
                yield self._graph, *own
        except (TypeError, ValueError) as error:
            raise type(error)(f"In {name!r}: {error}") from None
        self._names.add(name)

    def _require_new(self, name: object) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a string; got {check.show(name)}.")
        if name in self._names:
            raise ValueError(f"The model already has {name!r}. Choose another name.")

    def _own(self, value: Any) -> Symbol:
        known = variable_in(value) is None
        symbol = lift(
            self._graph, check.real_array("it", value) if known else admit(self._graph, value)
        )
        if symbol.graph is not self._graph or not self._graph.leaves.issuperset(
            leaves(symbol.node)
        ):
            raise ValueError("it uses a variable of another model. Make it in this one.")
        return symbol

    def _term(self, name: str, dist: Distribution, value: Symbol) -> Term:
        self._terms.append(Term.of(name, dist, lift(self._graph, value.astype(FLOAT))))
        return self._terms[-1]


def _read_shape(shape: Any) -> tuple[int, ...]:
    return tuple(check.count("shape", n) for n in (shape if np.iterable(shape) else [shape]))


def _shape_for(dist: Distribution, shape: tuple[int, ...] | None) -> tuple[int, ...]:
    implied = dist._shapes()
    try:
        whole = np.broadcast_shapes(*implied, shape or ())
    except ValueError:
        whole = None
    if whole is None or shape not in (None, whole):
        own = "" if shape is None else f"it has shape {shape}, but "
        raise ValueError(
            f"{own}its parameters have shapes {', '.join(map(str, implied))}. Each must broadcast "
            "to the variable's shape."
        )
    return whole


def _bounds(dist: Distribution, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    low, high = (np.broadcast_to(np.asarray(edge, float), shape) for edge in dist._support())
    if (low > high).any():
        raise ValueError("its limits leave it no possible value.")
    return low, high


def _require_possible(name: str, values: Floats, low: Floats, high: Floats, whole: bool) -> None:
    wrong = (values < low) | (values > high) | np.isinf(values) | (whole & (values % 1 > 0))
    if wrong.any():
        index = np.unravel_index(wrong.argmax(), wrong.shape)
        label = f"{name}[{', '.join(map(str, index))}]" if index else name
        raise ValueError(
            f"{label} is {values[index]:g}, but the distribution gives only "
            f"{'whole' if whole else 'finite'} numbers from {low[index]:g} to {high[index]:g}. "
            "Correct it, or mark it as missing with NaN."
        )
    if whole:
        check.require("data", values, ~(abs(values) > 2**53), "at most 2**53 in size")


def _require_intervals(ends: Floats) -> None:
    check.require("data", ends, ends == ends, "numbers, with -inf or inf for an open end")
    low, high = ends[..., :1], ends[..., 1:]
    holds = (low <= high) & (low < np.inf) & (high > -np.inf)
    check.require("data", ends, holds, "pairs that hold a number, with the lower end first")
