"""A net under every rewrite: the run's log density must be the model's own, as it was written."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from hastings._arguments import Floats
from hastings.graph import Node
from hastings.model.expressions import Formula, starts_of
from hastings.model.lookups import find_stray
from hastings.model.model import Model

# A difference of a hundredth of a nat moves no mean by more than that share of its sd.
_TOLERANCE, _RELATIVE_TOLERANCE = 1e-2, 1e-10


def audit(
    model: Model,
    in_chains: Callable[[Sequence[Node]], Formula],
    states: Floats,
    log_density: Floats,
    carries_logarithms: bool,
) -> list[str]:
    """The problems at these whole states of the chains, where the run found this log density.

    `in_chains` computes the model's nodes from such states, and then what turns the chains' log
    density into the model's.
    """
    g, own = model._graph, [latent.value for latent in model._latents]
    total = g.held(g.total(g.sum(term.node) for term in model._terms))
    found = in_chains(own)(states)
    values, claimed = found[:, :-1], log_density + found[:, -1]
    plain = Formula([total], starts_of(own), fuse=False)(values)[:, 0]
    wrong = _differ(claimed, plain)
    if wrong.any() and (carries_logarithms or not np.isfinite(plain[wrong]).any()):
        # As written it has underflowed, so only its logarithms can be asked.
        plain, correction = in_chains([total])(states).T
        wrong &= _differ(claimed := log_density + correction, plain)
    if wrong.any():
        k = wrong.argmax()
        return [
            f"The sampler's log density at a draw is {claimed[k]:.10g}, but the model as written "
            f"gives {plain[k]:.10g}, so the draws may not be of that model. If its terms are huge "
            "and cancel, centre and scale the data. Otherwise please report this."
        ]
    # The data may have drawn the chains to the end of an array, where the prior is negligible.
    stray = find_stray(g, model._latents, model._terms, values[0])
    return [stray] if stray else []


def _differ(claimed: Floats, plain: Floats) -> NDArray[np.bool_]:
    return np.asarray(~(abs(claimed - plain) <= _TOLERANCE + _RELATIVE_TOLERANCE * abs(claimed)))
