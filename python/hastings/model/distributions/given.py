"""What a distribution's arguments say besides their numbers: the labels of their axes, and the
precision of its limits. Its values are held to both."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hastings._common import axis_labels, reading
from hastings._common import checks as check
from hastings._common.axis_labels import Labels
from hastings._common.checks import Floats
from hastings.graph.dispatch import is_known, lift
from hastings.graph.numpy_rules.admission import admit, variable_in
from hastings.graph.numpy_rules.labelled import with_labels
from hastings.graph.symbol import Symbol

if TYPE_CHECKING:
    from hastings.model.distributions.base import Distribution
    from hastings.model.variables import Latent


class Given(NamedTuple):
    labels: Labels = ()
    """Of the last axes of a value."""

    limits: tuple[reading.Data, ...] = ()


def noting_arguments(init: Callable[..., None]) -> Callable[..., None]:
    """Wraps the constructor of a distribution, which keeps only numbers, to set its `_given`."""
    names = init.__code__.co_varnames[1 : init.__code__.co_argcount]

    @functools.wraps(init)
    def construct(self: "Distribution", *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        self._given = _given(self, dict(zip(names, args, strict=False)) | kwargs)

    return construct


def _given(dist: "Distribution", arguments: dict[str, Any]) -> Given:
    labels: dict[str, Labels] = {}
    limits: list[reading.Data] = []
    for name, value in arguments.items():
        if hasattr(type(value), "_given"):  # The distribution that this one cuts off.
            labels[name] = (own := value._given.labels) and own + (None,) * dist._event
            limits += value._given.limits
        elif any(own := axis_labels.of(value)):
            labels[name] = _of_values(dist, name, value, own)
        if name in dist._limits and not dist._discrete and _is_data(value):
            limit = reading.read(name, value)
            limits.append(limit._replace(values=limit.values.copy()))
    return Given(axis_labels.common(" and ".join(labels), *labels.values()), tuple(limits))


def _of_values(dist: "Distribution", name: str, value: Any, own: Labels) -> Labels:
    """The labels that a parameter gives to the distribution's values."""
    axes = dist._parameter_events.get(name, 0)
    event = axis_labels.of_sides(name, value) if axes == 2 else own[len(own) - axes :]
    return own[: len(own) - axes] + (event or (None,)) * dist._event


def _is_data(value: Any) -> bool:
    return value is not None and expression(value) is None


def expression(value: Any) -> Symbol | None:
    """As a plain symbol, if it depends on a variable."""
    if (operand := variable_in(value)) is None:
        return None
    admitted = admit(operand.graph, value)
    return None if is_known(admitted) else lift(operand.graph, admitted)


def summing_to_one(name: str, value: Any) -> Any:
    """Probabilities, rid of the rounding of float32 in their sums."""
    if expression(value) is not None:
        return value
    return reading.summing_to_one(reading.complete(name, value))


def observed(dist: "Distribution", data: Any) -> Floats:
    """As the distribution is to see them, with NaN where they are missing."""
    labels_of(dist, "data", data)
    held = reading.read("data", data)
    return check.shaped("data", _settled(dist, held, held.values.shape))


def values_of(dist: "Distribution", name: str, value: Any) -> Floats:
    """Likewise for values that cannot be missing, and are broadcast with the parameters."""
    return check.shaped(name, _settled(dist, reading.complete(name, value), None))


def of_latent(latent: "Latent", name: str, value: Any) -> Floats:
    """Likewise for values of a latent variable, such as its starts."""
    if latent.missing is not None:  # Its distribution is that of all the data.
        return check.real_array(name, value)
    held = reading.complete(name, value)
    return check.shaped(name, _settled(latent.distribution, held, held.values.shape))


def _settled(dist: "Distribution", data: reading.Data, shape: tuple[int, ...] | None) -> Floats:
    if dist._sums_to_one:
        return reading.summing_to_one(data)
    fitting = []
    for limit in dist._given.limits:
        with suppress(ValueError):  # Shapes that do not fit are for the caller to complain of.
            if shape in (np.broadcast_shapes(limit.values.shape, data.values.shape), None):
                fitting.append(limit)
    return reading.on_limits(data, fitting)


def labels_of(dist: "Distribution", name: str, value: Any) -> Labels:
    """Those of a value together with the parameters'."""
    own = axis_labels.of(value)
    if dist._event == 2 and len(own) == 2:
        own = axis_labels.of_sides(name, value) * 2
    return axis_labels.common(f"{name} and the parameters", own, dist._given.labels)


def labelled_variable(variable: Any, dist: "Distribution", data: Any = None) -> Any:
    """A latent or observed variable, with the labels of its parameters and data."""
    return with_labels(variable, axis_labels.borrowed(labels_of(dist, "data", data)))


def labelled_density(density: Any, dist: "Distribution", x: Any) -> Any:
    labels = labels_of(dist, "x", x)
    return with_labels(density, axis_labels.borrowed(labels[: max(len(labels) - dist._event, 0)]))
