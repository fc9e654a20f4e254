"""The arguments of `sample`, checked: what is to be drawn, and how the work is to be done."""

import numbers
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from hastings._common import axis_labels, recipes
from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout
from hastings._core import core
from hastings.kernels.automatic import Automatic
from hastings.kernels.base import Kernel, as_kernel
from hastings.model.model import Model
from hastings.model.run.posterior import Posterior
from hastings.results.resumption import digest
from hastings.targets.base import Sampleable
from hastings.targets.function import compiled
from hastings.targets.function.target import Target

_MOST_CHAINS, _MOST_WORKERS = 10**7, 1024


@dataclass(frozen=True)
class Controls:
    """What changes no draw."""

    deadline: float
    threads: int
    pool: Any
    checkpoint: Path | None
    progress: bool | None

    @classmethod
    def of(cls, max_time: Any, threads: Any, pool: Any, checkpoint: Any, progress: Any) -> Self:
        unlimited = max_time is None or (isinstance(max_time, float) and max_time == np.inf)
        threads = core.usable_processors() if threads is None else threads
        if isinstance(pool, numbers.Number):
            pool = check.count("pool", pool, most=_MOST_WORKERS)
        elif pool is not None and (
            isinstance(pool, type) or not callable(getattr(pool, "map", None))
        ):
            raise TypeError(
                "pool must be a number of processes, an object with a map method, or a Dask "
                f"Client; got {check.show(pool)}."
            )
        return cls(
            time.monotonic() + (np.inf if unlimited else check.positive("max_time", max_time)),
            min(check.count("threads", threads), _MOST_WORKERS),
            pool,
            None if checkpoint is None else check.path("checkpoint", checkpoint),
            None if progress is None else check.flag("progress", progress),
        )


@dataclass(frozen=True)
class Request:
    """What decides the draws. `asked` holds the settings as plain data, for a file."""

    given: tuple[Any, Any]  # The target and the kernel, as the user passed them.
    target: Sampleable
    layout: Layout
    init: Floats | None
    kernel: Kernel
    chains: int | None
    kept: Indices
    asked: dict[str, Any]

    @classmethod
    def of(
        cls, target: Any, init: Any, kernel: Any, chains: Any, keep: Any, lengths: dict[str, Any]
    ) -> Self:
        """`lengths` are ess, draws, warmup and thin."""
        given, keep = (target, kernel), _names_in(keep)
        chains = None if chains is None else check.count("chains", chains, most=_MOST_CHAINS)
        asked = {"chains": chains, "keep": keep and sorted(keep)} | _checked_lengths(lengths)
        if isinstance(target, Model):
            target = Posterior(target, init, kernel, keep)
            values = [] if init is None else list(target.given.values())
            init, kernel, keep = None, target.kernel, target.stored
            chains = chains or target.chains
        else:
            target = as_target(target)
            init = None if init is None else read_init(init, target)
            values = [] if init is None else [init]
        layout = target._layout(None if init is None else init.shape[-1])
        kernel = Automatic() if kernel is None else as_kernel("kernel", kernel)
        if init is not None:
            _check_starts(init, layout, chains)
            chains = len(init) if init.ndim == 2 else chains
        with np.errstate(over="ignore"):  # An optimiser's last digits differ between machines.
            asked["init"] = digest(*(np.float32(v) for v in values)) if values else None
        asked["kernel"] = recipes.describe(given[1])
        if isinstance(target, Target):
            asked |= {"trace": target.trace, "gradient": target.gradient is not None}
        return cls(
            given, target, layout, init, kernel, chains, np.sort(layout.select("keep", keep)), asked
        )


def _checked_lengths(lengths: dict[str, Any]) -> dict[str, Any]:
    def checked(name: str, value: Any) -> Any:
        if name == "ess":
            return check.positive(name, value)
        return None if value is None else check.count(name, value, least=int(name != "warmup"))

    return {name: checked(name, value) for name, value in lengths.items()}


def as_target(target: Any) -> Sampleable:
    if isinstance(target, Sampleable):
        return target
    if isinstance(target, type) or not (callable(target) or compiled.is_pointer(target)):
        raise TypeError(
            "target must be a log density function, a Target, a Model or a builtin target; got "
            f"{check.show(target)}."
        )
    return Target(target)


def read_init(init: Any, target: Sampleable) -> Floats:
    names = getattr(target, "names", None)
    labels = (
        getattr(init, "columns", None)
        if getattr(init, "ndim", 1) == 2
        else getattr(init, "keys", list)()
    )
    if names and labels is not None and set(labels) == set(names):  # A dict, or pandas.
        init = check.finite_array("init", [init[name] for name in names]).T
    elif isinstance(init, Mapping):
        raise ValueError(
            f"init has the keys {check.show(list(init))}, but the target's names are "
            f"{check.show(names)}. Give those, or an array."
        )
    elif getattr(init, "ndim", None) == 1:
        init = axis_labels.in_order("init", init, names)
    return np.atleast_1d(check.finite_array("init", init, [0, 1, 2]))


def _check_starts(starts: Floats, layout: Layout, chains: int | None) -> None:
    inside = (starts >= layout.low) & (starts <= layout.high)
    check.require("init", starts, inside, "within the bounds")
    layout.require_whole("init", starts)
    if starts.ndim == 2 and chains not in (None, len(starts)):
        raise ValueError(
            f"chains is {chains}, but init has {len(starts)} rows. Give one row for each chain, or "
            "one point."
        )


def _names_in(keep: Any) -> list[str] | None:
    if keep is None:
        return None
    names = list(keep) if np.iterable(keep) and not isinstance(keep, str) else [keep]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"keep must be a list of variables' names; got {check.show(keep)}.")
    return list(map(str, names))
