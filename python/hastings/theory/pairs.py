"""Starts pairs of chains, and has the core run them until they meet."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout
from hastings._core import core
from hastings.diagnostics import ConvergenceWarning
from hastings.kernels.base import Kernel, as_kernel
from hastings.kernels.context import Context
from hastings.kernels.gibbs import Gibbs
from hastings.kernels.scans import FixedScan
from hastings.run.request import as_target, read_init
from hastings.targets import HierarchicalNormal
from hastings.targets.base import Sampleable
from hastings.targets.builtin.base import Builtin, WithConditionals
from hastings.theory import kernel_parts, short_runs
from hastings.theory.analysis import Analysis
from hastings.theory.coupled_kernels import Coupler
from hastings.theory.matrices import NoMatrixError, matrix_on
from hastings.theory.state_space import MOST_STATES, States, count_states

_STATES_WORTH_A_MATRIX = 2048
_VALUES_AT_ONCE = 1 << 20
_VALUES_IN_A_BATCH = 1 << 11  # Which keeps a batch in the fastest cache.


class Pairs:
    def __init__(
        self, target: Any, init: Any, kernel: Any, coupling: str | None, rng: np.random.Generator
    ) -> None:
        self._target, self._rng = as_target(target), rng
        if coupling is not None:
            check.choice("coupling", coupling, ("maximal", "reflection", "monotone"))
        kernel = _own_sweep(self._target) if kernel is None else as_kernel("kernel", kernel)
        kernel_parts.require_fixed(kernel)
        self._init = init
        self._rows = None if init is None or callable(init) else self._read(init)
        example = self._read(init(rng)) if callable(init) else self._rows
        self._layout = self._target._layout(None if example is None else example.shape[1])
        if self._rows is not None:
            short_runs.require_support("init", self._target, self._layout, self._rows)

        context = Context(self._target, self._layout, 1, int(rng.integers(2**63)))
        kernel._build(context)  # So that what `sample` refuses is refused in the same words.
        context.require_all_moved()
        self._states: States | None = None
        self._kernel = self._by_matrix(kernel, coupling) or self._by_parts(
            kernel, coupling, context
        )

    def run(
        self,
        count: int,
        lag: int,
        max_steps: int,
        span: tuple[int, int] = (0, -1),
        add: Callable[[Any, Indices, Floats], None] | None = None,
    ) -> Floats:
        """The meeting times. `add(states, pairs, weights)` gets the terms of the estimators that
        average over the steps of `span`."""
        layout, states = self._layout, self._states

        def receive(rows: Floats) -> None:
            assert add is not None
            points = rows[:, 2:] if states is None else states.points[rows[:, 2].astype(np.intp)]
            add(layout.as_user_sees(points), rows[:, 0].astype(np.intp), rows[:, 1])

        prepared, space = self._target._prepare(layout), layout.native()
        plan, seed = core.Lagging(lag, max_steps, *span), int(self._rng.integers(2**63))
        batch = 256 if prepared.evaluation.in_python else _VALUES_IN_A_BATCH // layout.dim
        batch, stride = int(np.clip(batch // 8 * 8, 8, 256)), max(8, _VALUES_AT_ONCE // layout.dim)
        times = np.empty(count)
        with prepared.running():
            for first in range(0, count, stride):
                x, y = (self._starts(min(stride, count - first)).T for _ in "xy")
                times[first : first + stride] = core.meeting_times(
                    self._kernel, prepared.native, space, x, y, plan, seed, first, batch, receive
                )
        return times

    def _by_matrix(self, kernel: Kernel, coupling: str | None) -> core.Coupled | None:
        most = MOST_STATES if coupling == "monotone" else _STATES_WORTH_A_MATRIX
        if coupling == "reflection" or count_states(self._target, self._layout) > most:
            return None
        if coupling == "monotone" and self._layout.dim > 1:  # C order is not the order to keep.
            return None
        try:
            rows = csr_array(matrix_on(kernel, states := States(self._target)))
        except NoMatrixError:
            return None
        rows.eliminate_zeros()
        rows.sort_indices()
        _warn_unless_ergodic(rows, states)
        self._states = states
        return core.coupled_matrix(rows.indptr, rows.indices, rows.data, coupling == "monotone")

    def _by_parts(self, kernel: Kernel, coupling: str | None, context: Context) -> core.Coupled:
        coupler = Coupler(context, coupling)
        native = coupler.couple(kernel)
        if coupling is not None:
            check.choice("coupling, for this kernel and target,", coupling, sorted(coupler.offered))
        return native

    def _starts(self, count: int) -> Floats:
        if self._rows is not None:
            points = self._rows[self._rng.integers(len(self._rows), size=count)]
        else:
            points = self._fresh(count)
            short_runs.require_support("init", self._target, self._layout, points)
        return points if self._states is None else self._states.index(points)[:, None].astype(float)

    def _fresh(self, count: int) -> Floats:
        if self._init is None:
            # A builtin deals its starts out evenly. Drawing from many makes them independent.
            dealt = self._target._starts(
                max(count, min(1000, 10**6 // self._layout.dim)), self._rng
            )
            return dealt[self._rng.integers(len(dealt), size=count)]
        points = [self._read(self._init(self._rng)) for _ in range(count)]
        if shapes := {point.shape for point in points} - {(1, self._layout.dim)}:
            raise ValueError(
                f"init must return one point of {self._layout.dim} coordinates; got shape "
                f"{shapes.pop()}."
            )
        return np.vstack(points)

    def _read(self, init: Any) -> Floats:
        target = self._target
        if isinstance(init, Mapping) and isinstance(target, Builtin):
            return _from_variables(init, target, target._layout(None))
        rows = np.atleast_2d(read_init(init, target))
        if isinstance(target, HierarchicalNormal) and rows.shape in ((1, 1), (1, len(target.y))):
            return self._read({"theta": rows})  # As for `drift_bound`.
        return rows


def _warn_unless_ergodic(matrix: Any, states: States) -> None:
    """Pairs can meet in a chain that never converges, and then the bound is false."""
    support = np.flatnonzero(states.log_density > -np.inf)
    chain = Analysis(matrix[support][:, support])
    if not (chain.irreducible and chain.aperiodic):
        fault = f"has period {chain.period}" if chain.irreducible else "cannot reach every state"
        warnings.warn(
            f"The kernel {fault}, so it does not converge to the target, whether or not pairs "
            "have met. Mix in a kernel that can stay put and can go anywhere.",
            ConvergenceWarning,
            stacklevel=5,
        )


def _from_variables(init: Mapping[str, Any], target: Sampleable, layout: Layout) -> Floats:
    """Variables that are left out take one of the builtin's own starts."""
    point = target._starts(1, np.random.default_rng(0))
    for name, given in init.items():
        indices, values = layout.select("init", name), check.finite_array(f"init[{name!r}]", given)
        if values.size not in (1, len(indices)):
            raise ValueError(
                f"init[{name!r}] has {values.size} values, but the variable has {len(indices)}. "
                "Give that many, or one for all."
            )
        point[0, indices] = values.ravel()
    return point


def _own_sweep(target: Sampleable) -> Kernel:
    if not (isinstance(target, WithConditionals) and (blocks := target._sweep())):
        raise TypeError(
            "kernel is missing, and target has no Gibbs sampler of its own. Give a fixed kernel, "
            "such as RandomWalk(scale)."
        )
    return FixedScan([Gibbs(on=block) for block in blocks])
