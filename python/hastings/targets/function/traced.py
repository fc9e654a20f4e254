"""A traced function as a target, held to the real one throughout the run."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._common.errors import NotTraced
from hastings._common.layout import Layout
from hastings._core import core
from hastings.graph import Node, Program, Symbol, Unsupported, gradient
from hastings.graph.symbol import FLOAT, INTEGER
from hastings.targets.prepared import Evaluation, Prepared
from hastings.tracing.bounds import narrowed, probes
from hastings.tracing.sandbox.sandbox import Sandbox
from hastings.tracing.tracer import Tracer, describe


@dataclass
class Original:
    """The real function, from a point to a float. The core calls both methods, on any thread."""

    value_at: Callable[[Floats], float]
    entry: str

    def evaluate(self, x: Floats) -> float:
        try:
            return self.value_at(x.copy())
        except BaseException as error:
            error.point = x  # type: ignore[attr-defined]
            raise

    def audit(self, x: Floats, value: float, best: float) -> None:
        if not _agree(value, real := self.audited_value(x), best):
            raise self.disagreement(x, value, real)

    def audited_value(self, x: Floats) -> float:
        """At a point where the trace says that it raises nothing."""
        try:
            with np.errstate(all="ignore"):
                return self.value_at(x.copy())
        except Exception as error:
            raise NotTraced(f"it raised {error!r} at {check.show(x)} ({self.entry})") from None

    def disagreement(self, x: Floats, value: float, real: float) -> NotTraced:
        return NotTraced(
            f"it gave {real} at {check.show(x)}, where its trace gave {value} ({self.entry})"
        )


def _agree(value: float, real: float, best: float) -> bool:
    """Far below the `best` value, where no chain stays, rounding errors may be large."""
    depth = best - max(v if v > -math.inf else -math.inf for v in (value, real))
    if value == real or not (value > -math.inf or real > -math.inf) or 1e4 < depth < math.inf:
        return True
    return abs(value - real) <= 1e-6 + 1e-11 * abs(value) + 1e-5 * max(depth, 0) < math.inf


@dataclass
class Traced(Prepared):
    """`value` has the outputs log density and doubt; `with_gradient` adds the gradient."""

    value: Program | None = None
    with_gradient: Program | None = None
    outputs: Sequence[Node] = ()


def trace(
    function: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    vectorized: bool,
    value_at: Callable[[Floats], float],
    layout: Layout,
    start: Floats,
) -> Traced:
    """Raises `NotTraced` with the line and the reason."""
    if not set(np.geterr().values()) <= {"ignore", "warn"}:
        raise NotTraced("np.seterr asks NumPy to act on floating-point errors")
    dim, discrete, whole = layout.dim, bool(layout.integer.any()), bool(layout.integer.all())
    tracer = Tracer(dim, discrete)
    sandbox, point = Sandbox(tracer), tracer.input(dim)

    def run() -> Any:
        x = Symbol.of(
            tracer, point, (1, dim) if vectorized else (dim,), INTEGER if whole else FLOAT
        )
        return sandbox(function)(x, *sandbox(args), **sandbox(kwargs))

    try:
        outcome = tracer.explore(run)
        sandbox.check_containers()
        outputs = [outcome.value, outcome.doubt]
        value = Program(outputs, dim, fuse=not discrete)
    except Unsupported as refusal:
        raise NotTraced(str(refusal)) from None
    except Exception as error:  # Such as running out of memory. The plain call may still work.
        raise NotTraced(f"{describe(error)} ({tracer.entry})") from None
    finally:
        sandbox.close()
    original = Original(value_at, tracer.entry)
    at_start = value(start).item()
    if value(start, 1).item() or not math.isfinite(at_start):
        raise NotTraced(
            f"only the function itself can give its value at the start ({tracer.entry})"
        )
    original.audit(start, at_start, at_start)
    within = narrowed(layout, outcome.requires)
    _audit_bounds(original, value, probes(layout, within, start), at_start)
    try:
        slopes = None if whole else gradient(tracer, outcome.value, point)
        both = None if slopes is None else Program([*outputs, slopes], dim, fuse=not discrete)
    except (Unsupported, MemoryError):
        both = None
    native = core.graph_target(value.native, both.native if both else None, original)
    return Traced(native, Evaluation.LANES, value, both, outputs, layout=within)


def _audit_bounds(
    original: Original, value: Program, points: Iterable[tuple[Floats, bool]], best: float
) -> None:
    """No chain goes beyond a bound, so no audit during the run would look there."""
    for x, outside in points:
        try:
            real = original.audited_value(x)
            traced = -math.inf if outside else value(x).item()
            # Digits are often lost at an edge, so only the support is compared.
            same = (traced > -math.inf) == (real > -math.inf)
            if not same and (outside or not _agree(traced, real, best)):
                raise original.disagreement(x, traced, real)
        except NotTraced:
            if not value(x, 1).item():  # Otherwise the trace leaves this point to the function.
                raise
