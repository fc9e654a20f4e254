"""Distributions of one integer."""

from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings.graph import Graph, Symbol
from hastings.graph.dispatch import is_known, lift
from hastings.graph.families.counting import Chance, Magnitude, Special
from hastings.graph.numpy_rules.elementwise import spread
from hastings.graph.numpy_rules.reductions import logsumexp
from hastings.model.distributions.base import (
    Distribution,
    Standard,
    known_or,
    parameter,
    positive,
    spelling,
)
from hastings.model.distributions.continuous import require_ordered
from hastings.model.distributions.given import summing_to_one
from hastings.model.distributions.tails import LOG_TAILS

SUM_TOLERANCE = 1e-6
_MOST_COMPARED = 32


def within(x: Any, low: Any, high: Any, value: Any) -> Any:
    """`value` at the integers from `low` to `high`, and -inf elsewhere."""
    return np.where((x < low) | (x > high) | (np.floor(x) < x), -np.inf, value)


def probabilities(value: Any) -> Any:
    p = parameter("p", summing_to_one("p", value), "from 0 to 1")
    if not p.ndim:
        raise ValueError("p must hold a probability for each category; got one number.")
    if is_known(p):
        totals = np.asarray(p.sum(axis=-1))
        check.require("the sum of p", totals, abs(totals - 1) < SUM_TOLERANCE, "1")
    return p


def unless_normalised(p: Any) -> Any:
    """0 for each row that sums to 1, and NaN for the others."""
    return np.where(abs(p.sum(axis=-1) - 1) < SUM_TOLERANCE, 0.0, np.nan)


class Binomial(Standard):
    """The successes in `n` trials. Takes exactly one of `p` and `logit`."""

    _family, _discrete = "binom", True

    def __init__(self, *, n: Any, p: Any = None, logit: Any = None) -> None:
        name, value = spelling(self, p=p, logit=logit)
        chance = parameter(name, value, "from 0 to 1" if name == "p" else "finite")
        super().__init__(n=parameter("n", n, "whole and at least 0"), **{name: chance})

    def _standard(self) -> dict[str, Any]:
        n, chance = self._parameters.values()
        return {"n": n, "p": chance if "p" in self._parameters else Chance.from_logit(chance)}

    def _support(self) -> tuple[Any, Any]:
        return 0.0, known_or(self._parameters["n"], np.inf)

    def _typical(self) -> tuple[Any, Any]:
        return self._parameters["n"] * Chance.of(self._standard()["p"]).p.value, 1.0


class Bernoulli(Binomial):
    """0 or 1. Takes exactly one of `p` and `logit`."""

    def __init__(self, *, p: Any = None, logit: Any = None) -> None:
        super().__init__(n=1, p=p, logit=logit)

    def _log_density(self, g: Graph, x: Any) -> Any:
        if (p := self._parameters.get("p")) is None:
            return super()._log_density(g, x)
        value = np.where(x == 0, np.log1p(-p), np.log(p))
        return within(x, 0, 1, np.where((p >= 0) & (p <= 1), value, np.nan))


class Poisson(Standard):
    """Takes exactly one of `rate` and `log_rate`."""

    _family, _discrete, _range = "poisson", True, (0.0, np.inf)

    def __init__(self, *, rate: Any = None, log_rate: Any = None) -> None:
        name, value = spelling(self, rate=rate, log_rate=log_rate)
        must_be = "finite and at least 0" if name == "rate" else "finite"
        super().__init__(**{name: parameter(name, value, must_be)})

    def _standard(self) -> dict[str, Any]:
        (value,) = self._parameters.values()
        return {"mu": value if "rate" in self._parameters else Magnitude.from_log(value)}

    def _typical(self) -> tuple[Any, Any]:
        return Magnitude.of(self._standard()["mu"]).value, 1.0


class NegativeBinomial(Standard):
    """The failures before the `n`-th success, for any positive `n`. Takes exactly one of `p`, the
    chance of success, and `mean`; the variance is mean + mean**2 / n."""

    _family, _discrete, _range = "nbinom", True, (0.0, np.inf)

    def __init__(self, *, n: Any, p: Any = None, mean: Any = None) -> None:
        name, value = spelling(self, p=p, mean=mean)
        size = parameter("p", p, "from 0 to 1") if name == "p" else positive(name, value)
        super().__init__(n=positive("n", n), **{name: size})

    def _standard(self) -> dict[str, Any]:
        n, size = self._parameters.values()
        if "p" in self._parameters:
            return {"n": n, "p": size}
        return {"n": n, "p": Chance.from_logit(np.log(size) - np.log(n)).opposite}

    def _typical(self) -> tuple[Any, Any]:
        n, size = self._parameters.values()
        return n * (1 - size) / size if "p" in self._parameters else size, 1.0


class Geometric(Standard):
    """The trials up to and including the first success, so at least 1."""

    _family, _discrete, _range = "geom", True, (1.0, np.inf)

    def __init__(self, *, p: Any) -> None:
        super().__init__(p=parameter("p", p, "from 0 to 1"))

    def _typical(self) -> tuple[Any, Any]:
        return 1 / self._parameters["p"], 1.0


class DiscreteUniform(Distribution):
    """The integers from `low` to `high`, both included."""

    _discrete = True

    def __init__(self, *, low: Any, high: Any) -> None:
        super().__init__(low=parameter("low", low, "whole"), high=parameter("high", high, "whole"))
        require_ordered(self._parameters["low"], self._parameters["high"], or_equal=True)

    def _log_density(self, g: Graph, x: Any) -> Any:
        low, high = self._parameters.values()
        return within(x, low, high, -np.log(high - low + 1))

    def _is_valid(self, g: Graph) -> Any:
        return self._parameters["low"] <= self._parameters["high"]

    def _log_tail(self, g: Graph, x: Any, upper: bool) -> Any:
        low, high = self._parameters.values()
        return LOG_TAILS["uniform"](Special(g), np.floor(x), upper, low - 1, high)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        low, high = (edge.astype(int) for edge in self._parameters.values())
        return rng.integers(low, high + 1, shape)

    def _support(self) -> tuple[Any, Any]:
        low, high = self._parameters.values()
        return known_or(low, -np.inf), known_or(high, np.inf)

    def _typical(self) -> tuple[Any, Any]:
        low, high = self._parameters.values()
        return (low + high) / 2, (high - low) / 2


class Categorical(Distribution):
    """A category, counting from 0. The last axis of `p` or `logit` runs over the categories."""

    _discrete = True
    _parameter_events = {"p": 1, "logit": 1}  # noqa: RUF012

    def __init__(self, *, p: Any = None, logit: Any = None) -> None:
        name, value = spelling(self, p=p, logit=logit)
        value = probabilities(value) if name == "p" else parameter(name, value, "a number")
        if not value.ndim:
            raise ValueError("logit must hold a value for each category; got one number.")
        self._count = value.shape[-1]
        super().__init__(**{name: value})

    def _chosen(self, table: Any, x: Any) -> Any:
        g, table = x.graph, lift(x.graph, table)
        if table.ndim > 1 and x.known() is None and self._count <= _MOST_COMPARED:
            chosen = table[..., 0]  # Unlike a look-up, this shows that rows are independent.
            for k in range(1, self._count):
                chosen = np.where(x == k, table[..., k], chosen)
            return chosen
        starts = np.arange(0, table.size, self._count).reshape(table.shape[:-1])
        index = lift(g, starts + (x if x.known() is None else np.clip(x, 0, self._count - 1)))
        return Symbol.of(g, g.take(table.node, spread(index, index.shape)), index.shape)

    def _log_density(self, g: Graph, x: Any) -> Any:
        (table,) = self._parameters.values()
        if "p" in self._parameters:
            value = self._chosen(np.log(table) + unless_normalised(table)[..., None], x)
        else:
            value = self._chosen(table - logsumexp(g, table, -1, keepdims=True), x)
        return within(x, 0, self._count - 1, value)

    def _is_valid(self, g: Graph) -> Any:
        (table,) = self._parameters.values()
        if "p" in self._parameters:
            return (table >= 0).all(axis=-1) & (unless_normalised(table) == 0)
        return abs(table.max(axis=-1)) < np.inf

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        (table,) = self._parameters.values()
        heights = np.log(table) if "p" in self._parameters else table
        return (heights + rng.gumbel(size=(*shape, self._count))).argmax(axis=-1)

    def _support(self) -> tuple[Any, Any]:
        return 0.0, self._count - 1.0

    def _typical(self) -> tuple[Any, Any]:
        return (self._count - 1) / 2, self._count / 2
