from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from hastings._common.checks import Floats
from hastings._common.errors import FileError
from hastings._core import core
from hastings.results.result import Result
from hastings.run.request import Controls, Request
from hastings.targets.prepared import Evaluation

if TYPE_CHECKING:
    from hastings.io.storage.checkpoint import Checkpoint


@dataclass
class Job:
    """A request, with how far to take it and where to take it up."""

    request: Request
    controls: Controls
    goal: tuple[float, int | None]  # ess, and draws in all
    seed: int
    generator: np.random.Generator
    checkpoint: "Checkpoint | None" = None
    earlier: Result | None = None
    from_checkpoint: bool = False
    """Whether `earlier` is what the checkpoint holds."""
    overwritten: Result | None = None
    """What the checkpoint holds instead, if nothing but its target can show it to be this run."""

    @property
    def is_complete(self) -> bool:
        earlier = self.earlier and self.earlier._resumption
        return bool(earlier and earlier.finished and earlier.goal == self.goal)

    @property
    def start(self) -> Floats | None:
        if self.earlier:
            return self.earlier._resumption.start
        return None if self.request.init is None else np.atleast_2d(self.request.init)[0]

    def chains(self, evaluation: Evaluation) -> int:
        if self.earlier:
            return self.earlier.plan.chains
        return self.request.chains or core.default_chains(evaluation, *self.goal)

    def refusal(self, difference: str) -> ValueError:
        if self.checkpoint and self.from_checkpoint:
            return FileError(
                f"The target is not that of the run in {self.checkpoint.path}: {difference}. Pass "
                "the same target and data, or another checkpoint. The file was left as it is."
            )
        return ValueError(
            f"The target is not that of the run: {difference}. Pass the same target and data."
        )

    def with_sources(self, result: Result) -> Result:
        target, kernel = self.request.given
        return replace(result, _target=target, _kernel=kernel)
