"""The arrays that go into each of ArviZ's groups."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings._common import checks as check
from hastings._common import reading
from hastings._common.checks import Floats
from hastings._common.errors import warn
from hastings.io.arviz.datasets import Arrays
from hastings.model.distributions import Bernoulli, Flat, Normal
from hastings.model.likelihood import NotKept, Observed, observed_in
from hastings.model.model import Model
from hastings.results.result import Result
from hastings.targets import HierarchicalNormal, LogisticRegression

_MOST_BYTES_UNASKED = 2**30


def gather(
    result: Result, log_likelihood: Any, observed_data: Any
) -> tuple[dict[str, Arrays], Arrays]:
    """The groups, and for incomplete data, which of the observations were seen."""
    extras = _extras("extras", result.extras)
    own = _observed(result._target)
    data = {y.name: np.nan_to_num(y.data).astype(np.int64) if y.integer else y.data for y in own}
    seen = {y.name: y.seen for y in own if not y.seen.all()}
    if observed_data is not None:
        given = {name: _plain(y) for name, y in _named("observed_data", observed_data, "y")}
        data |= given
        seen = {name: mask for name, mask in seen.items() if name not in given}

    if log_likelihood is None or isinstance(log_likelihood, bool | np.bool_):
        tables = _own_likelihoods(result, own, log_likelihood)
    else:
        name = next(iter(data)) if len(data) == 1 else "y"
        tables = {
            name: _table(result, source, extras)
            for name, source in _named("log_likelihood", log_likelihood, name)
        }
    statistics = {"lp": result.log_density} | result.sample_stats
    groups = {
        "posterior": {name: result[name].copy() for name in result},
        "sample_stats": {name: array.copy() for name, array in statistics.items()} | extras,
        "log_likelihood": tables,
        "observed_data": data,
    }
    return groups, seen


def _own_likelihoods(result: Result, own: list[Observed], wanted: bool | np.bool_ | None) -> Arrays:
    """Unless they were asked for, those that cannot be had are left out, with a warning."""
    if wanted is not None and not wanted:
        return {}
    if wanted and not own:
        raise ValueError(
            "log_likelihood is True, but the result has no model with observations. Give a "
            "function or an array, or load the result with its target."
        )
    size = 8 * result.log_density.size * sum(y.seen.size for y in own)
    if not wanted and size > _MOST_BYTES_UNASKED:
        warn(
            f"The log likelihood is left out, as it would take {size / 1e9:,.1f} GB. Pass "
            "log_likelihood=True to have it, or False to silence this."
        )
        return {}
    tables = {}
    for y in own:
        try:
            tables[y.name] = y.log_likelihood(result)
        except NotKept as reason:
            message = f"There is no log likelihood of {y.name!r}: {reason}."
            if wanted:
                raise ValueError(f"{message} Sample again, and keep that.") from None
            warn(f"{message} Pass log_likelihood=False to silence this.")
    return tables


def _observed(target: Any) -> list[Observed]:
    if isinstance(target, Model):
        return observed_in(target)
    # The builtins that have data, as models. Only the observations matter here, not the priors.
    model = Model()
    if isinstance(target, HierarchicalNormal):
        theta = model.latent("theta", Flat(), len(target.y))
        model.observe("y", Normal(theta, variance=target.variance), target.y)
    elif isinstance(target, LogisticRegression):
        coefficients = model.latent("x", Flat(), target.dim)
        model.observe("y", Bernoulli(logit=target._design @ coefficients), target._y)
    return observed_in(model)


def _named(argument: str, value: Any, name: str) -> list[tuple[str, Any]]:
    if not isinstance(value, Mapping):
        return [(name, value)]
    if not all(isinstance(key, str) for key in value):
        raise TypeError(f"The keys of {argument} must be names; got {check.show(list(value))}.")
    return list(value.items())


def _table(result: Result, source: Any, extras: Arrays) -> Floats:
    leading = result.log_density.shape
    if isinstance(source, str):
        if source not in extras:
            raise ValueError(
                f"log_likelihood names {source!r}, but the extras are {check.show(list(extras))}."
            )
        source = extras[source]
    elif callable(source):
        source = _at_each_draw(result, source)
    table = check.array_with_missing("log_likelihood", source)
    if table.shape[:2] != leading:
        raise ValueError(
            f"log_likelihood has shape {table.shape}, but it must start with {leading}, the chains "
            "and the draws, and then have a value for each observation."
        )
    if table.ndim == 2:
        raise ValueError(
            "log_likelihood has one number for each draw, but ArviZ needs one for each "
            "observation. Give the terms, not their sum."
        )
    return table


def _plain(observed: Any) -> Any:
    try:
        return reading.read("observed_data", observed).values.copy()
    except TypeError:  # ArviZ also takes text, dates and the like.
        return np.array(observed)


def _at_each_draw(result: Result, function: Any) -> Floats:
    if len(result._columns) < result._layout.dim:
        raise ValueError(
            "log_likelihood is a function of the whole state, but keep= stored only "
            f"{check.show(result.keys())}. Give an array (chain, draw, ...) made from those."
        )
    points = np.array(result._layout.as_user_sees(result._draws))
    # Copied at once, since a function may reuse its output buffer.
    rows = [
        [check.array_with_missing("the value of log_likelihood", function(x)) for x in chain]
        for chain in points
    ]
    return check.real_array("the values of log_likelihood", rows)


def _extras(name: str, values: NDArray[Any] | None) -> Arrays:
    """Arrays of numbers or text. Tuples and dicts are taken apart; other objects are left out."""
    if values is None:
        return {}
    if values.dtype.kind != "O":
        return {name: values.copy()}
    items, first = values.ravel().tolist(), values.flat[0]
    if all(isinstance(item, tuple) and len(item) == len(first) for item in items):
        parts = {f"{name}_{k}": k for k in range(len(first))}
    elif all(isinstance(item, Mapping) and item.keys() == first.keys() for item in items):
        parts = {f"{name}_{key}": key for key in first}
    else:
        try:
            array = np.array(items)
        except ValueError:  # Their shapes differ.
            return {}
        regular = array.dtype.kind in "biufc" or all(isinstance(item, str) for item in items)
        return {name: array.reshape(values.shape + array.shape[1:])} if regular else {}
    arrays: Arrays = {}
    for part, key in parts.items():
        column = np.fromiter((item[key] for item in items), object, len(items))
        arrays |= _extras(part, column.reshape(values.shape))
    return arrays
