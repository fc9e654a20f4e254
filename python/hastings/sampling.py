import os
import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hastings import _arguments as check
from hastings import _compiled
from hastings._arguments import Floats, Indices
from hastings._base import Evaluation, NotTraced, Prepared, Sampleable
from hastings._context import Context
from hastings._layout import Layout
from hastings._native import core, instruction_set, processors
from hastings._progress import ProgressBar
from hastings.automatic import Automatic
from hastings.callbacks import Target
from hastings.diagnostics import ConvergenceWarning
from hastings.kernels import Kernel, as_kernel
from hastings.model.model import Model
from hastings.model.posterior import Posterior
from hastings.plan import Plan, read_entries
from hastings.proposals import BaseProposal
from hastings.result import Result
from hastings.tracing import Traced

_MOST_CHAINS = 10**7
_TARGET_KINDS = (
    "a builtin target",
    "a compiled function",
    "a Python function",
    "a vectorized function",
)


def sample(
    target: Any,
    init: ArrayLike | Mapping[str, ArrayLike] | None = None,
    *,
    kernel: Kernel | BaseProposal | Mapping[str, Kernel | BaseProposal] | None = None,
    chains: int | None = None,
    ess: float = 1000,
    draws: int | None = None,
    warmup: int | None = None,
    thin: int | None = None,
    keep: Iterable[str] | None = None,
    max_time: float | None = None,
    rng: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Draw from a target. By default, tune, warm up, and run until converged.

    Parameters
    ----------
    target
        A log density function, a `Target`, a `Model`, or a builtin from `hastings.targets`.
    init
        One point, around which the chains are dispersed, or an array (chains, dim) of starts.
        Builtins and models need none; a model takes a dict, for some or all of its latents.
    kernel
        A kernel or a proposal. By default it is chosen and tuned for you. For a model it may
        move only some variables, or be a dict by name, and the rest are still chosen for you.
    chains
        By default 4 for a Python function, and more where they come cheaply.
    ess
        Stop when every kept quantity has this bulk effective sample size, 0.4 of it in the tails,
        and the chains agree. A run that cannot get there stops at a budget, and says so.
    draws
        Instead, keep exactly this many draws of each chain, after thinning.
    warmup
        Steps of each chain to tune on and discard. By default, until the chains have settled.
    thin
        Keep every `thin`-th state. By default 1 if `draws` is given, and otherwise what keeps
        memory bounded.
    keep
        The names of the variables to store. The chains must still agree on the others.
    max_time
        Seconds after which to return the draws so far.
    rng
        Anything that `numpy.random.default_rng` takes. Equal seeds give equal draws on any number
        of threads.
    threads
        For builtin, compiled and traced targets. By default, all processors.
    progress
        Whether to show a bar. By default, on long runs in a terminal or a notebook.

    Warns
    -----
    ConvergenceWarning
        If any check fails; see `Result.problems`.

    Notes
    -----
    An exception from your function propagates with `.point`, where it was raised, and `.result`,
    the draws so far. `KeyboardInterrupt` carries `.result` too.
    """
    given_target = target
    if isinstance(target, Model):
        target = Posterior(target, init, kernel, keep)
        init, kernel, keep = None, target.kernel, target.stored
        chains = target.chains if chains is None else chains
    target = _as_target(target)
    given = None if init is None else _read_init(init, target)
    layout = target._layout(None if given is None else given.shape[-1])
    kernel = Automatic() if kernel is None else as_kernel("kernel", kernel)
    draws, thin = (
        None if n is None else check.count(name, n)
        for name, n in [("draws", draws), ("thin", thin)]
    )
    warmup = None if warmup is None else check.count("warmup", warmup, least=0)
    threads = processors if threads is None else check.count("threads", threads)
    seconds = (
        np.inf if max_time is None or max_time == np.inf else check.positive("max_time", max_time)
    )
    ess, kept = check.positive("ess", ess), _kept(keep, layout)
    bar = ProgressBar(None if progress is None else check.flag("progress", progress))
    generator = check.generator(rng)

    request = _Request(
        target,
        layout,
        None if given is None else _checked_starts(given, layout),
        kernel,
        None if chains is None else check.count("chains", chains, most=_MOST_CHAINS),
        (ess, draws, warmup, thin),
        kept,
        time.monotonic() + seconds,
        min(threads, 1024),
        int(generator.integers(2**63)),
        generator,
        bar,
    )
    result = replace(request.fulfil(), _target=given_target)
    bar.close(result.evaluations)
    if result.problems:
        warnings.warn("\n".join(result.problems), ConvergenceWarning, stacklevel=2)
    return result


@dataclass
class _Request:
    """The checked arguments of `sample`."""

    target: Sampleable
    layout: Layout
    init: Floats | None
    kernel: Kernel
    chains: int | None
    lengths: tuple[float, int | None, int | None, int | None]  # ess, draws, warmup, thin
    kept: Indices
    deadline: float
    threads: int
    seed: int
    generator: np.random.Generator
    bar: ProgressBar

    def fulfil(self) -> Result:
        """Runs traced if it can. Otherwise the run is the one that `trace=False` gives."""
        reason = None
        try:
            start = None if self.init is None else np.atleast_2d(self.init)[0]
            if start is not None and (traced := self.target._trace(self.layout, start)):
                return self._run(traced, None)
        except NotTraced as refusal:
            reason = str(refusal)
        return self._run(self.target._prepare(self.layout), reason)

    def _run(self, prepared: Prepared, why_not_traced: str | None) -> Result:
        target, layout, kept = self.target, prepared.layout or self.layout, self.kept
        ess, draws, _, thin = self.lengths
        if isinstance(target, Target) and self.init is not None:
            target._add_gradient(prepared, layout, np.atleast_2d(self.init)[0])
        chains = _count_chains(self.chains, self.init, prepared.evaluation)
        _check_size(chains, draws, thin or 1, ess, prepared.width or len(kept), layout.dim)
        starts = target._starts(chains, self.generator) if self.init is None else self.init
        context = Context(target, layout, chains, self.seed)
        native_kernel = self.kernel._build(context)
        if not context.moved.all():
            raise ValueError(
                f"kernel never moves {layout.label(int(context.moved.argmin()))}. Add it to on=, "
                "or give it a kernel of its own in a scan."
            )

        evaluation = prepared.evaluation
        if context.calls_python and not evaluation.in_python:
            evaluation = Evaluation.SERIAL
        # Extra values are filed by the whole state, so for a Python function all of it is stored.
        stored = [] if prepared.evaluation.in_python else layout.block(kept)
        seconds = self.deadline - time.monotonic()
        run = core.Run(
            prepared.native,
            native_kernel,
            evaluation,
            layout.native(),
            np.atleast_2d(starts).T,
            starts.ndim == 1,
            core.Options(chains, *self.lengths, stored, seconds, self.seed, self.threads),
        )

        def observe(warming_up: bool, fraction: float, evaluations: int) -> None:
            prepared.tend(run)
            self.bar.update(warming_up, fraction, evaluations)

        try:
            with prepared.running():
                run.finish(observe, not evaluation.in_python)
        except NotTraced:
            raise
        except BaseException as error:
            self.bar.close(None)
            result = _collect(run, prepared, layout, kept, why_not_traced)
            error.result = result  # type: ignore[attr-defined]
            raise
        return _collect(run, prepared, layout, kept, why_not_traced)


def _as_target(target: Any) -> Sampleable:
    if isinstance(target, Sampleable):
        return target
    if isinstance(target, type) or not (callable(target) or _compiled.is_pointer(target)):
        raise TypeError(
            "target must be a log density function, a Target, a Model or a builtin target; got "
            f"{check.show(target)}."
        )
    return Target(target)


def _read_init(init: Any, target: Sampleable) -> Floats:
    names = getattr(target, "names", None)
    labels = (
        getattr(init, "columns", None)
        if getattr(init, "ndim", 1) == 2
        else getattr(init, "keys", list)()
    )
    if names and labels is not None and set(labels) == set(names):  # A dict, or pandas.
        init = np.transpose([init[name] for name in names])
    elif isinstance(init, Mapping):
        raise ValueError(
            f"init has the keys {check.show(list(init))}, but the target's names are "
            f"{check.show(names)}. Give those, or an array."
        )
    return np.atleast_1d(check.finite_array("init", init, [0, 1, 2]))


def _checked_starts(starts: Floats, layout: Layout) -> Floats:
    check.require(
        "init", starts, (starts >= layout.low) & (starts <= layout.high), "within the bounds"
    )
    check.require(
        "init",
        starts,
        ~layout.integer | (starts == np.round(starts)),
        "whole where the target is integer",
    )
    return starts


def _count_chains(chains: int | None, init: Floats | None, evaluation: Evaluation) -> int:
    if init is None or init.ndim == 1:
        return chains or int(core.default_chains(evaluation))
    if chains not in (None, len(init)):
        raise ValueError(
            f"chains is {chains}, but init has {len(init)} rows. Give one row for each chain, or "
            "one point."
        )
    return len(init)


def _kept(keep: Any, layout: Layout) -> Indices:
    names = [keep] if isinstance(keep, str) else keep
    if keep is not None:
        names = list(names) if np.iterable(names) else [names]
        if not all(isinstance(name, str) for name in names):
            raise TypeError(f"keep must be a list of variables' names; got {check.show(keep)}.")
    return np.sort(layout.select("keep", names))


def _check_size(
    chains: int, draws: int | None, thin: int, ess: float, width: int, dim: int
) -> None:
    needed = 8 * (
        (draws * chains if draws else max(3 * ess, 64 * chains)) * (width + 1) + 4 * chains * dim
    )
    available = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > available:
        raise MemoryError(
            f"The draws would take {needed / 1e9:,.0f} GB, and this machine has "
            f"{available / 1e9:,.0f}. "
            "Ask for fewer chains, draws or ess; use thin to run longer, and keep to store fewer "
            "variables."
        )
    if (draws or 1000) * thin > 1e17:
        raise ValueError(
            f"thin is {thin:,}, so the run would take over 1e17 steps. Lower thin or draws."
        )


def _collect(
    run: Any, prepared: Prepared, layout: Layout, kept: Indices, why_not_traced: str | None
) -> Result:
    traced = isinstance(prepared, Traced)
    found = run.result(True)
    values, log_density = found["draws"]
    extras = prepared.extras(values, log_density)
    if len(kept) < values.shape[-1]:
        values = values[..., np.searchsorted(found["columns"], kept)]
    plan = Plan(
        read_entries(found["plan"], found["history"], layout),
        "a traced function" if traced else _TARGET_KINDS[prepared.evaluation],
        instruction_set,
        len(values),
        found["warmup"],
        found["thin"],
        [step for step, _ in found["history"]],
        traced,
        why_not_traced,
    )
    result: Result = prepared.present(
        Result(
            values, kept, layout, log_density, found["problems"], found["evaluations"], plan, extras
        )
    )
    return result
