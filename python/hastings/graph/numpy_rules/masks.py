"""Elements picked by a mask that is variable, so that their number is unknown."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hastings.graph.dispatch import POINTWISE, RULES, Tagged, call, lift, name_of
from hastings.graph.nodes import Node
from hastings.graph.symbol import BOOL, Symbol

# What each reduction may count in place of the elements left out.
_NEUTRAL: dict[Any, Any] = {np.sum: False, np.any: False, np.prod: True, np.all: True}


def is_pointwise(function: Any, implementation: Any) -> bool:
    if isinstance(function, np.ufunc):
        return function.signature is None
    return (implementation or function) in POINTWISE


class Masked(Tagged):
    """`values[mask]`. All the values are computed, and the mask is applied at the end."""

    __slots__ = ("graph", "mask", "values")

    def __init__(self, values: Symbol, mask: Node) -> None:
        self.graph, self.values, self.mask = values.graph, values, mask

    def intercept(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], implementation: Any
    ) -> Any:
        g = self.graph
        if is_pointwise(function, implementation) and not {"out", "where"} & set(kwargs):
            options = {name: self._aligned(value) for name, value in kwargs.items()}
            result = call(g, function, list(map(self._aligned, args)), options, implementation)
            return Masked(result, self.mask)
        if len(args) == 1 and not kwargs:
            if function in _NEUTRAL:
                return function(np.where(self._chosen(), self.values, _NEUTRAL[function]))
            if function is np.mean:
                return self.sum() / self._chosen().sum()
        g.refuse(f"it passes {self} to {name_of(function)}")

    def _aligned(self, value: Any) -> Any:
        if isinstance(value, Masked) and value.mask is self.mask:
            if value.values.shape == self.values.shape:
                return value.values
        elif value is None or not lift(self.graph, value).shape:
            return value
        self.graph.refuse(f"it combines {self} with another array")

    def _chosen(self) -> Any:
        return Symbol.of(self.graph, self.mask, self.values.shape, BOOL)

    def replace(self, value: Any) -> "Masked":
        RULES["assign"](self.graph, self.values, self._aligned(value))
        return self

    @property
    def size(self) -> Any:
        return self._chosen().sum().item()

    def __getattr__(self, name: str) -> Any:
        if name in ("sum", "any", "prod", "all", "mean"):
            return functools.partial(getattr(np, name), self)
        raise AttributeError(name)

    def __bool__(self) -> bool:
        self.graph.refuse(f"it tests the truth of {self}")

    def __str__(self) -> str:
        return "a selection by a variable mask"
