"""A model's data, and the log density of each observation at each of a result's draws."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hastings._common.checks import Floats
from hastings.graph import Node, Symbol
from hastings.graph.dispatch import lift
from hastings.graph.families.densities import multivariate_normal
from hastings.model.distributions import Distribution, IntervalCensored, MultivariateNormal
from hastings.model.expressions.formula import starts_of, values_at
from hastings.model.expressions.substitution import Substitution, leaves
from hastings.model.predictive import at_values
from hastings.model.variables import Term

if TYPE_CHECKING:
    from hastings.model.model import Model
    from hastings.results.result import Result


class NotKept(ValueError):
    """The likelihood depends on variables of which the result has no draws."""


class Observed:
    """One call of `Model.observe`. `data` has NaN where it is missing. An observation is a number,
    or a multivariate distribution's vector or matrix, and is `seen` unless it is all missing."""

    def __init__(self, model: "Model", term: Term) -> None:
        assert term.distribution is not None
        self._model, self._dist, self.name = model, term.distribution, term.name
        self.integer = self._dist._discrete and not isinstance(self._dist, IntervalCensored)
        missing = dict.fromkeys(leaves(term.value.node), 0)
        unknown = np.zeros((1, sum(leaf.size for leaf in missing)))
        (values,) = values_at([term.value.node], missing, unknown)
        self.data = np.broadcast_to(values[0], term.value.size).astype(float)
        for latent in model._latents:
            if latent.state in missing:
                self.data[latent.missing] = np.nan
        self.data = self.data.reshape(term.value.shape)
        self.seen: NDArray[np.bool_] = ~np.isnan(self.data).reshape(*term.shape, -1).all(axis=-1)

    @np.errstate(all="ignore")
    def log_likelihood(self, result: "Result") -> Floats:
        """An array (chain, draw, ...), with NaN where nothing was seen."""
        dist, inputs = self._given(result)
        count = result.log_density.size
        states = np.hstack([np.empty((count, 0)), *inputs.values()])
        parts = self._densities(dist)
        found = at_values(
            self._model._graph, [node for _, node in parts], starts_of(list(inputs)), states
        )
        table = np.empty((count, self.seen.size))
        for (observations, _), values in zip(parts, found, strict=True):
            table[:, observations] = values
        table[:, ~self.seen.ravel()] = np.nan
        return table.reshape(result.log_density.shape + self.seen.shape)

    def _given(self, result: "Result") -> tuple[Distribution, dict[Node, Floats]]:
        """The distribution in terms of variables that were kept, and the draws of those."""
        model, g, kept = self._model, self._model._graph, set(result.keys())
        dropped = {v.state: v.name for v in model._latents if v.name not in kept}
        # Derived variables that were kept stand in for the latents behind them that were not.
        stand_ins = {
            symbol.node: (name, g.leaf(symbol.size))
            for name, symbol in model._derived.items()
            if name in kept and dropped.keys() & leaves(symbol.node)
        }
        substitute = Substitution(g, {node: leaf for node, (_, leaf) in stand_ins.items()})
        dist = self._dist._mapped(
            lambda s, _: lift(g, Symbol.of(g, substitute(s.node), s.shape, s.dtype))
        )
        read = set(leaves(*(symbol.node for symbol in dist._operands())))
        if lacking := [name for leaf, name in dropped.items() if leaf in read]:
            raise NotKept(f"it depends on {', '.join(map(repr, lacking))}, which keep= left out")
        inputs = {
            v.value: v.inside(result[v.name].reshape(-1, v.value.size))
            for v in model._latents
            if v.state in read
        }
        for name, leaf in stand_ins.values():
            if leaf in read:
                inputs[leaf] = result[name].reshape(-1, leaf.size)
        return dist, inputs

    def _densities(self, dist: Distribution) -> list[tuple[Any, Node]]:
        """Some of the observations and their log densities, until all that were seen are done."""
        g, missing = self._model._graph, np.isnan(self.data)
        if not (isinstance(dist, MultivariateNormal) and missing.any()):
            density = dist._log_density(g, lift(g, np.where(missing, 0.0, self.data)))
            return [(slice(None), lift(g, density).node)]
        # What was seen of a vector has the marginal density: imputed values are not data.
        mean, cov = dist._parameters["mean"], dist._covariance()
        shape = math.prod(self.seen.shape), self.data.shape[-1]
        data, mean = self.data.reshape(shape), np.broadcast_to(mean, missing.shape).reshape(shape)
        patterns, pattern_of = np.unique(~missing.reshape(shape), axis=0, return_inverse=True)
        parts = []
        for k, pattern in enumerate(patterns):
            if pattern.any():
                rows, columns = np.flatnonzero(pattern_of == k), np.flatnonzero(pattern)
                block, square = np.ix_(rows, columns), np.ix_(columns, columns)
                operands = (lift(g, part) for part in (data[block], mean[block], cov[square]))
                parts.append((rows, lift(g, multivariate_normal(g, *operands)).node))
        return parts


def observed_in(model: "Model") -> list[Observed]:
    """Leaves out what is wholly missing, and so is only predicted."""
    return [found for term in model._observed if (found := Observed(model, term)).seen.any()]
