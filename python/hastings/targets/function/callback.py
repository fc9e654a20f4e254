"""A log density that the core calls in Python, and the reading of what it returns."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common import reading
from hastings._common.checks import Floats
from hastings._core import core
from hastings.targets.function.extras import Extras
from hastings.targets.prepared import Evaluation, Prepared


@dataclass
class Callback(Prepared):
    store: Extras
    workers: Any = None

    @classmethod
    def plain(cls, call: Callable[[Floats], Any]) -> Prepared:
        store = Extras()
        return cls(
            core.plain_callback(call, functools.partial(_number, store)), Evaluation.SERIAL, store
        )

    @classmethod
    def pooled(cls, workers: Any) -> Prepared:
        store = Extras()

        def evaluate(points: Floats) -> list[float]:
            return list(map(functools.partial(_number, store), workers.map(0, points), points))

        return cls(core.vectorized_callback(evaluate), Evaluation.SERIAL, store, workers)

    @classmethod
    def vectorized(cls, call: Callable[[Floats], Any]) -> Prepared:
        store = Extras()

        def evaluate(points: Floats) -> Floats:
            try:
                returned = call(points.copy())
                if isinstance(returned, list) and returned and isinstance(returned[0], tuple):
                    returned = tuple(zip(*returned, strict=True))
                values, *extras = (
                    returned if isinstance(returned, tuple) and returned else [returned]
                )
                numbers = read_values(values, len(points), points)
                if extras:
                    for x, number, *rest in zip(points, numbers, *extras, strict=True):
                        store.add(x, number, rest)
            except BaseException as error:
                error.point = points  # type: ignore[attr-defined]
                raise
            return numbers

        return cls(core.vectorized_callback(evaluate), Evaluation.VECTORIZED, store)

    @contextmanager
    def running(self) -> Iterator[None]:
        with np.errstate(**quiet_errstate()):
            yield

    def prune_extras(self, run: core.Run) -> None:
        self.store.prune(run)

    def extras(self, draws: Floats, log_density: Floats) -> Any:
        return self.store.at(draws, log_density)

    def pending_extras(self, positions: Floats | None) -> list[Any]:
        return self.store.pending(positions)

    def recall_extras(self, draws: Floats, log_density: Floats, extras: Any, pending: Any) -> None:
        self.store.recall(draws, log_density, extras, pending)


def quiet_errstate() -> dict[str, Any]:
    # Trial points may overflow. The -inf or NaN that results is dealt with, and reported if it
    # matters, so NumPy's warnings would be noise. Any other setting of the user's stands.
    now: dict[str, Any] = dict(np.geterr())
    return now | {kind: "ignore" for kind in ("over", "invalid") if now[kind] == "warn"}


def _number(store: Extras, returned: Any, x: Floats) -> float:
    value, *extras = returned if isinstance(returned, tuple | list) and returned else [returned]
    number = value if isinstance(value, float) else read_values(value, 1, x).item()
    if extras and number > -np.inf:
        store.add(x, number, extras)
    return float(number)


def read_values(returned: object, count: int, x: Floats) -> Floats:
    values = reading.returned("log_density", returned)
    if values.dtype.kind not in "iuf":
        raise TypeError(
            f"log_density must return a real number, but returned {check.show(returned)} at "
            f"{check.show(x)}."
        )
    if values.size != count:
        advice = "Return one value for each row." if x.ndim == 2 else "Sum its terms to one number."
        raise ValueError(
            f"log_density returned shape {values.shape} for an argument of shape {x.shape}. "
            f"{advice}"
        )
    return values.reshape(count).astype(np.float64, copy=False)
