"""A target made ready for one run, and what the run may ask of it."""

import enum
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout
from hastings._core import core

if TYPE_CHECKING:
    from hastings.results.result import Result

Criteria = tuple[float, float]  # Effective sizes, in the bulk and in the tails.
Diagnosis = tuple[float, list[str]]  # About how many times more draws are needed, and the problems.
DerivedCheck = Callable[[Floats, Floats, Indices, Criteria, bool], Diagnosis]


class Evaluation(enum.IntEnum):
    """As in the core."""

    LANES = 0
    POINTS = 1
    SERIAL = 2
    VECTORIZED = 3

    @property
    def in_python(self) -> bool:
        return self >= Evaluation.SERIAL


@dataclass
class Prepared:
    native: core.Target
    evaluation: Evaluation
    layout: Layout | None = field(default=None, kw_only=True)
    """In place of the target's own, if more is known."""

    width: int | None = field(default=None, kw_only=True)
    """The numbers in each draw that `present` gives."""

    reentrant: bool = field(default=True, kw_only=True)
    """If not, the run takes one thread, and waits for any other such run to end."""

    proper: list[bool] = field(default_factory=list, kw_only=True)
    """For each coordinate, whether it is known to have a proper law. Empty means none."""

    @property
    def mode(self) -> str:
        """How it is evaluated, as a snapshot records it. That decides what the kernels hold."""
        return self.evaluation.name.lower() + " with gradient" * self.native.has_gradient

    def present(self, result: "Result", steps: Indices | None = None) -> "Result":
        """The result as the user is to see it. `steps` gives each draw a number of its own."""
        return result

    @property
    def derived_check(self) -> DerivedCheck | None:
        """Checks the convergence of what `present` will compute. It takes the kept states, their
        log densities and steps, the criteria, and whether the run may go on."""
        return None

    def audit(self, positions: Floats) -> list[str]:
        """The problems that the chains' whole states show, at the end of a run."""
        return []

    @contextmanager
    def running(self) -> Iterator[None]:
        yield

    def prune_extras(self, run: core.Run) -> None:
        """Forgets those of points that cannot become draws. Called several times a second."""

    def extras(self, draws: Floats, log_density: Floats) -> Any:
        """What the function returned besides the log density, at each draw."""
        return None

    def pending_extras(self, positions: Floats | None) -> list[Any]:
        """Those of the points that may yet become draws: these, or with None any."""
        return []

    def recall_extras(self, draws: Floats, log_density: Floats, extras: Any, pending: Any) -> None:
        """Takes up what those two gave in an earlier run."""
