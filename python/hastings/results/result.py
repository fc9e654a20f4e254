import os
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hastings import diagnostics
from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._common.layout import Indexer, Layout, Variable
from hastings.diagnostics import Estimate
from hastings.results import expectation, plots, upward
from hastings.results.plan import Plan
from hastings.results.resumption import Resumption
from hastings.results.summary import Summary, describe, summarise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOT_FINITE = "The log density is not finite at some of the draws"


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The draws of a run. `result[name]` is an array (chain, draw, ...); the whole state is "x".

    Attributes
    ----------
    log_density
        Your function's own value at each draw, (chain, draw).
    problems
        A sentence for each check that failed: what is wrong, where, and what to try.
    evaluations
        The points at which the target was evaluated, warm-up included.
    plan
        Which kernel moved what, and its tuned values.
    extras
        Whatever else the function returned at each draw, (chain, draw, ...), or None.
    sample_stats
        What the kernel reports of each draw, as arrays (chain, draw) by ArviZ's names:
        "acceptance_rate" if it makes proposals, and "diverging" and "energy" if trajectories.
    """

    _draws: Floats
    _columns: Indices  # The coordinate in each column of the draws, ascending.
    _layout: Layout
    log_density: Floats
    problems: list[str]
    evaluations: int
    plan: Plan
    extras: Any = field(default=None)
    _target: Any = field(default=None)  # As given to `sample`, or None if loaded without it.
    _kernel: Any = field(default=None)
    sample_stats: dict[str, NDArray[Any]] = field(default_factory=dict, kw_only=True)
    _resumption: Resumption = field(kw_only=True)
    _ess_left_out: float = np.inf  # The least, of the coordinates that the chains did not store.
    # For each column of a model's draws, how far an event that no draw hit would move it.
    _unseen_sizes: Callable[[], Floats] | None = None

    def __post_init__(self) -> None:
        """A chain never holds such a state, but a model's draws are completed afterwards. Here the
        check sees every result as the user does, however it was made or read."""
        if np.isfinite(self.log_density).all():
            return
        chain, draw = np.argwhere(~np.isfinite(self.log_density))[0]
        problem = (
            f"{_NOT_FINITE}: it is {self.log_density[chain, draw]} at draw {draw} of chain "
            f"{chain}, so they are not draws of the target. A value there has probably overflowed, "
            "or been rounded onto the edge of its support. Rescale it, or use its logarithm."
        )
        others = [other for other in self.problems if not other.startswith(_NOT_FINITE)]
        object.__setattr__(self, "problems", [*others, problem])

    @property
    def converged(self) -> bool:
        """Whether every check passed. A mode that no chain visits cannot be detected."""
        return not self.problems

    def keys(self) -> list[str]:
        """The names of the variables that were kept."""
        return [name for name, variable in self._layout.variables.items() if self._find(variable)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._find(self._layout.variable(name)) is not None

    def __getitem__(self, name: str) -> NDArray[Any]:
        variable = self._layout.variable(name) if isinstance(name, str) else None
        if variable is None or (columns := self._find(variable)) is None:
            raise KeyError(
                f"There are no draws of {name!r}. The variables kept are {check.show(self.keys())}."
            )
        values = self._draws[..., columns].reshape(self._draws.shape[:2] + variable.shape)
        return np.asarray(self._layout.as_user_sees(values, slice(variable.start, variable.stop)))

    def summary(self, variables: Indexer | None = None) -> Summary:
        """Means with their Monte Carlo errors, quantiles and convergence statistics, of all the
        variables or of some: names, elements such as "theta[3]", or positions among the rows."""
        return summarise(self, variables)

    def plot(
        self,
        kind: str = "trace",
        variables: Indexer | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        limit: int | None = None,
    ) -> "Figure":
        """A figure of the "trace" and ranks, the "corner", "autocorrelation" or "adaptation".

        `variables` is as for `summary`, or for "adaptation" names tuned values. Of more than
        `limit` quantities, those that mix worst are shown. `labels` maps names to the text to show
        for them, which may hold matplotlib's mathematics.
        """
        return plots.plot(self, kind, variables, labels, limit)

    def to_arviz(
        self,
        *,
        log_likelihood: Any = None,
        observed_data: Any = None,
        coords: Mapping[str, Any] | None = None,
        dims: Mapping[str, Sequence[str]] | None = None,
    ) -> Any:
        """An `InferenceData` under ArviZ 0.x, and an `xarray.DataTree` under 1.x.

        Parameters
        ----------
        log_likelihood
            Of each observation: a function of one point, an array (chain, draw, ...), the name of
            one of the extras, or a dict of those. A model gives its own, unless this is False.
        observed_data
            An array, or a dict of them. A model gives its own.
        coords, dims
            As in ArviZ: the labels along each named axis, and the names of each variable's axes.
        """
        return upward.to_arviz(self, log_likelihood, observed_data, coords, dims)

    def expectation(self, g: Callable[[Any], ArrayLike] | str) -> Estimate:
        """The mean of `g` under the target, with its Monte Carlo standard error.

        `g` gets all the draws at once, an array (chain, draw, dim) that can also be indexed by a
        variable's name, and returns an array (chain, draw, ...). A name stands for that variable.
        The error allows for an event that no draw hit, or that all did. To learn its weight, `g` is
        called again, also at points beyond the draws.
        """
        if not self._draws.shape[1]:
            raise ValueError("There are no draws to average: the run stopped before it made any.")
        return expectation.of_variable(self, g) if isinstance(g, str) else expectation.of(self, g)

    def extend(
        self,
        *,
        draws: int | None = None,
        ess: float | None = None,
        max_time: float | None = None,
        threads: int | None = None,
        pool: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
        progress: bool | None = None,
        target: Any = None,
    ) -> "Result":
        """A new, longer result, from the same chains and the same tuned kernel.

        `draws` adds that many to each chain, and `ess` goes on until all the draws together have
        that effective size. With neither, a run that was cut short is completed, with the draws
        that an unbroken one gives. `target` stands in for the run's own, and must give the same
        values. The other arguments are those of `sample`.
        """
        return upward.extend(
            self if target is None else replace(self, _target=target),
            draws,
            ess,
            max_time=max_time,
            threads=threads,
            pool=pool,
            checkpoint=checkpoint,
            progress=progress,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that `load` reads. It replaces an earlier result, but no other file."""
        upward.save(self, check.path("path", path))

    def __getstate__(self) -> dict[str, Any]:
        """The draws always pickle. The target goes with them if it can, lambda or not."""
        import cloudpickle

        state = vars(self) | {"_target": None, "_kernel": None}
        state["_unseen_sizes"] = self._unseen_sizes and self._unseen_sizes().copy
        with suppress(Exception):
            state["_sources"] = cloudpickle.dumps((self._target, self._kernel))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"sample_stats": {}} | state)  # Older pickles have none.
        with suppress(Exception):
            target, kernel = pickle.loads(vars(self).pop("_sources"))
            vars(self).update(_target=target, _kernel=kernel)

    def __repr__(self) -> str:
        return describe(self)

    @cached_property
    def _least_ess(self) -> float:
        """Of the whole run, so that what is kept makes no difference."""
        series, states = [self._draws, self.log_density], self._resumption.states
        series += [] if states is self._draws else [states]
        return min(self._ess_left_out, *map(diagnostics.least_ess, series))

    def _find(self, variable: Variable | None) -> slice | None:
        """The columns that hold a variable, if it was kept."""
        if variable is None:
            return None
        first, end = np.searchsorted(self._columns, [variable.start, variable.stop])
        return slice(first, end) if end - first == variable.stop - variable.start else None
