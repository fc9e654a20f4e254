"""Acceptance rules as users give them."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common import reading
from hastings._common.checks import Indices
from hastings._core import core
from hastings.kernels.context import Context

Acceptance = str | Callable[[float], float] | Callable[[Any, Any], float]


class AcceptanceRule:
    def __init__(self, rule: Acceptance) -> None:
        self._rule: Any = rule
        if not callable(rule):
            self.kind = check.choice("acceptance", rule, ("metropolis", "barker"))
        elif _required_arguments(rule) == 2:
            self.kind = "of_states"
        else:
            self.kind = "of_ratio"
            self._check_balance()

    def native(self, context: Context, indices: Indices) -> core.Acceptance:
        if self.kind == "metropolis":
            return core.Acceptance.metropolis()
        if self.kind == "barker":
            return core.Acceptance.barker()
        context.calls_python = True
        if self.kind == "of_ratio":
            return core.Acceptance.of_ratio(self._of_ratio)
        layout = context.layout
        return core.Acceptance.of_states(
            lambda *states: self._probability(
                *(layout.as_user_sees(np.array(x), indices) for x in states)
            )
        )

    def _probability(self, *arguments: Any) -> float:
        given = self._rule(*arguments)
        value = reading.returned("acceptance", given)
        if value.size != 1 or value.dtype.kind not in "biuf" or not 0 <= value.item() <= 1:
            raise ValueError(
                f"acceptance must return a probability, from 0 to at most 1, but gave "
                f"{check.show(given)} for {', '.join(map(check.show, arguments))}."
            )
        return float(value.item())

    def _of_ratio(self, r: float) -> float:
        """The core asks only for r ≤ 1, and gets the rest from g(r) = r g(1/r)."""
        if (value := self._probability(r) if r > 0 else 0.0) > r * (1 + 1e-9) + 1e-15:
            raise ValueError(f"acceptance is not balanced: g({r:.6g}) = {value:.6g} exceeds r.")
        return min(value, r)

    def _check_balance(self) -> None:
        for r in np.geomspace(1.0, 1e6, 41).tolist():
            above, below = self._probability(r), self._probability(1 / r)
            if abs(above - r * below) > 1e-8:
                raise ValueError(
                    f"acceptance must be balanced, with g(r) = r g(1/r), but g({r:.4g}) = "
                    f"{above:.4g} and r g(1/r) = {r * below:.4g}. Try min(1, r) or r / (1 + r)."
                )


def _required_arguments(function: Callable[..., Any]) -> int:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # A builtin with no signature.
        return 1
    count = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
    if count not in (1, 2):
        raise TypeError(f"acceptance must be g(r) or alpha(x, y), but it takes {count} arguments.")
    return count
