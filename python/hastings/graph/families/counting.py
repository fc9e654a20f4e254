"""The logarithms of Poisson, binomial and multinomial probabilities, at real counts. The gamma,
beta, Dirichlet and Wishart densities are built from them too.

The textbook formulas are the faster, and their sums over data can be shortened, but their terms
cancel as the counts grow. So unless a count is proved moderate they give way to Loader's (2000),
which measure the fall from the peak.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from hastings.graph.dispatch import lift
from hastings.graph.nodes import Graph
from hastings.graph.numpy_rules.elementwise import UFUNCS, broadcast
from hastings.graph.symbol import Symbol

# The textbook formulas are off by about 1e-15 of a count. That is never to matter for one number,
# or for the sum of them all.
_MOST_MODERATE, _MOST_MODERATE_TOTAL = 1e7, 1e12
_MOST_MODERATE_FOLDED = 1e5  # Where nothing is variable, speed is no object.
_SERIES_REACH = 0.25  # Of the core's log1p_remainder.


class Special:
    """Applies one of the graph's operations, or a ufunc by its name, to real numbers."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def __call__(self, name: str, *values: Any) -> Any:
        g = self.graph
        shape, nodes = broadcast(g, values)
        return Symbol.of(g, UFUNCS[name](g, *nodes) if name in UFUNCS else g(name, *nodes), shape)

    def is_moderate(self, count: Any) -> bool:
        g, node = self.graph, lift(self.graph, count).node
        most = _MOST_MODERATE_FOLDED if type(g) is Graph else _MOST_MODERATE
        return g.interval(node).high <= min(most, _MOST_MODERATE_TOTAL / max(node.size, 1))


class Magnitude(NamedTuple):
    """A number of at least 0, and its logarithm, which outlasts underflow and overflow."""

    value: Any
    log: Any

    @classmethod
    def of(cls, value: Any) -> Self:
        return value if isinstance(value, cls) else cls(value, np.log(value))

    @classmethod
    def from_log(cls, log: Any) -> Self:
        return cls(np.exp(log), log)

    def times(self, other: "Magnitude") -> "Magnitude":
        return Magnitude(self.value * other.value, self.log + other.log)

    def over(self, other: "Magnitude") -> "Magnitude":
        return Magnitude(self.value / other.value, self.log - other.log)


class Chance(NamedTuple):
    """A probability p and its complement q. `given_logit` is set if they came from one."""

    p: Magnitude
    q: Magnitude
    given_logit: Any = None

    @classmethod
    def of(cls, p: Any) -> Self:
        return p if isinstance(p, cls) else cls(Magnitude.of(p), Magnitude(1 - p, np.log1p(-p)))

    @classmethod
    def from_logit(cls, logit: Any) -> Self:
        p, q = (Magnitude.from_log(-np.logaddexp(0.0, t)) for t in (-logit, logit))
        return cls(p, q, logit)

    @property
    def logit(self) -> Any:
        return self.p.log - self.q.log if self.given_logit is None else self.given_logit

    @property
    def opposite(self) -> "Chance":
        return Chance(self.q, self.p, None if self.given_logit is None else -self.given_logit)

    def of_sequence(self, f: Special, successes: Any, failures: Any) -> Any:
        """The log probability of one sequence of trials, with moderately many successes."""
        if self.given_logit is None:
            return f("chain", successes, self.p.log) + f("chain", failures, self.q.log)
        return f("chain", successes, self.given_logit) + (successes + failures) * self.q.log


def log_complement(log_p: Any) -> Any:
    """log(1 - p) (Maechler, 2012)."""
    return np.where(log_p > -np.log(2), np.log(-np.expm1(log_p)), np.log1p(-np.exp(log_p)))


def _shortfall(f: Special, k: Any, excess: Any, log_mean: Any) -> Any:
    """k log(m / k) - (m - k), where the mean m exceeds k by `excess`."""
    near = k * f("log1p_remainder", excess / k)
    far = f("chain", k, log_mean - np.log(k)) - excess
    return np.where(abs(excess) < _SERIES_REACH * k, near, far)


def log_poisson(f: Special, k: Any, mean: Magnitude) -> Any:
    if f.is_moderate(k):
        return f("chain", k, mean.log) - f("gammaln", k + 1) - mean.value
    return f("log_poisson_peak", k) + _shortfall(f, k, mean.value - k, mean.log)


def log_rising(f: Special, x: Any, step: Any) -> Any:
    """log Gamma(x + step) - log Gamma(x), for a moderate step."""
    if f.is_moderate(x):
        return f("gammaln", x + step) - f("gammaln", x)
    peaks = f("log_poisson_peak", x) - f("log_poisson_peak", x + step)
    return (x + step - 1) * np.log1p(step / x) + step * (np.log(x) - 1) + peaks


def log_binomial(f: Special, successes: Any, failures: Any, chance: Chance) -> Any:
    if f.is_moderate(successes):
        ways = log_rising(f, failures + 1, successes) - f("gammaln", successes + 1)
        return ways + chance.of_sequence(f, successes, failures)
    if f.is_moderate(failures):
        return log_binomial(f, failures, successes, chance.opposite)
    trials = Magnitude.of(successes + failures)
    excess = failures * chance.p.value - successes * chance.q.value
    peaks = f("log_poisson_peak", successes) + f("log_poisson_peak", failures)
    return (
        peaks
        - f("log_poisson_peak", trials.value)
        + _shortfall(f, successes, excess, trials.log + chance.p.log)
        + _shortfall(f, failures, -excess, trials.log + chance.q.log)
    )


def log_multinomial(f: Special, counts: Any, p: Magnitude) -> Any:
    """Along the last axis."""
    total = counts.sum(axis=-1)
    if f.is_moderate(counts):
        each = f("chain", counts, p.log) - f("gammaln", counts + 1)
        return each.sum(axis=-1) + f("gammaln", total + 1)
    means = p.times(Magnitude.of(counts.sum(axis=-1, keepdims=True)))
    return log_poisson(f, counts, means).sum(axis=-1) - f("log_poisson_peak", total)


def log_gamma_of_log(f: Special, z: Magnitude, shape: Any) -> Any:
    """The log density of log z, where z is a gamma variate of scale 1."""
    return log_poisson(f, shape, z) + np.log(shape)
