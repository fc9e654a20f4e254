"""Puts a plan's updates in order, and builds the core's kernel for them."""

import itertools

import numpy as np

from hastings._common.checks import Indices
from hastings._core import core
from hastings.kernels.automatic import Automatic
from hastings.kernels.base import Kernel
from hastings.kernels.context import Context
from hastings.model.expressions.substitution import leaves
from hastings.model.planning.plan import Draw, General, Plan, Step, Update, Walk
from hastings.model.run.draws import gibbs
from hastings.model.run.walks import Walks

_MOST_LINES = 20


class Sweep(Kernel):
    """One step applies every update."""

    def __init__(self, plan: Plan) -> None:
        self._model = plan.model
        # The default kernel goes last, since it leaves the log density up to date.
        self._last = [update for update in plan.updates if _follows_the_gradient(update)]
        others = (update for update in plan.updates if not _follows_the_gradient(update))
        self._first = [*sorted(others, key=self._rank), *plan.joint_moves]
        super().__init__(self._moved(*plan.updates))

    @property
    def sloped(self) -> Indices:
        """The coordinates that may be moved along the gradient."""
        return self._moved(*self._last)

    @property
    def is_general(self) -> bool:
        return not self._first

    def _rank(self, update: Update) -> tuple[bool, int]:
        """Labels go first, while the starts of the reals still tell the components apart."""
        first, *others = update.latents
        return not first.integer, -1 if others else self._model.places[first.state]

    def _moved(self, *updates: Update) -> Indices:
        writes = [write for update in updates for write in update.writes]
        return np.unique(self._model.written(writes))

    @np.errstate(all="ignore")
    def _build(self, context: Context) -> core.Kernel:
        walks = Walks(self._model.places)
        steps = dict.fromkeys(step for u in [*self._first, *self._last] for step in u.steps)
        built = {step: self._kernel(step, walks, context) for step in steps}
        lines = [*self._cheap_again(walks), *self._first]
        if len(lines) + len(self._last) > _MOST_LINES:  # As for variables made in a loop.
            names = dict.fromkeys(update.name for update in lines)
            lines = [Update.joining(name, (u for u in lines if u.name == name)) for name in names]
        kernels = [
            core.named_scan([built[s] for s in u.steps], u.name, context.moves(self._moved(u)))
            for u in lines
        ]
        kernels += [built[step] for update in self._last for step in update.steps]
        return kernels[0] if len(kernels) == 1 else core.fixed_scan(kernels, 0)

    def _kernel(self, step: Step, walks: Walks, context: Context) -> core.Kernel:
        indices = self._model.written(step.writes)
        match step:
            case Draw():
                return gibbs(self._model, step.writes)
            case Walk():
                return walks(step.conditional, step.integer, indices.tolist())
            case General():
                return Automatic(np.sort(indices))._build(context)

    def _cheap_again(self, walks: Walks) -> list[Update]:
        """Beside the default kernel: once totals by group are known, a second round costs little
        until they change."""
        read = set(leaves(*itertools.chain(*walks.totals)))

        def spares_them(update: Update) -> bool:
            return read.isdisjoint(latent.state for latent in update.latents)

        return list(itertools.takewhile(spares_them, self._first)) if read and self._last else []


def _follows_the_gradient(update: Update) -> bool:
    return isinstance(update.steps[0], General) and not update.latents[0].integer
