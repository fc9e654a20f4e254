"""A net under every rewrite: the run's log density must be the model's own, as it was written."""

from collections.abc import Callable, Sequence

import numpy as np

from hastings._common.checks import Floats
from hastings.graph import Node
from hastings.model.analysis.lookups import find_stray
from hastings.model.analysis.rounding import shaken
from hastings.model.expressions.formula import Formula, starts_of, values_at
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution
from hastings.model.model import Model
from hastings.model.rewrites.simplify import simplified
from hastings.model.variables import Latent, Term, places_of

# A difference of a hundredth of a nat moves no mean by more than that share of its sd.
_TOLERANCE, _RELATIVE_TOLERANCE = 1e-2, 1e-10
_JITTERS, _JITTERS_ALLOWED = 3, 20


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
    as_written = Formula([total], starts_of(own), fuse=False)
    plain = as_written(values)[:, 0]
    slack = _TOLERANCE + _RELATIVE_TOLERANCE * abs(claimed)
    if (wrong := ~(abs(claimed - plain) <= slack)).any():
        slack += _JITTERS_ALLOWED * _rounding(model, as_written, values, plain)
        wrong = ~(abs(claimed - plain) <= slack)
        inputs = {node: g.leaf(node.size) for node in own}
        rough = shaken(g, Substitution(g, inputs)(total))
        lost = ~(
            abs(values_at([rough], starts_of([*inputs.values()]), values)[0][:, 0] - plain) <= slack
        )
        if (excused := wrong & (carries_logarithms | lost | ~np.isfinite(plain))).any():
            # As written it has lost its digits, so only its logarithms can be asked.
            careful, correction = in_chains([total])(states).T
            wrong &= ~(excused & (abs(log_density + correction - careful) <= slack))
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


def _rounding(model: Model, density: Formula, values: Floats, plain: Floats) -> float:
    """How far the last bits of the real variables move the log density."""
    real = np.repeat(
        [not v.integer for v in model._latents], [v.value.size for v in model._latents]
    )
    steps = np.random.default_rng(0).integers(-2, 3, (_JITTERS, *values.shape)) * real
    changes = [density(values + step * np.spacing(values))[:, 0] - plain for step in steps]
    return float(np.max(np.abs(changes), where=np.isfinite(changes), initial=0))


def walls(g: ModelGraph, latents: list[Latent], terms: list[Term], states: Floats) -> list[str]:
    """The terms of the chains' own log density that have lost their digits at these states."""
    totals = simplified(g, *(g.sum(term.node) for term in terms))
    pairs = {term: (node, shaken(g, node)) for term, node in zip(terms, totals, strict=True)}
    gaps = {term: g("subtract", *pair) for term, pair in pairs.items() if pair[0] is not pair[1]}
    found = values_at(list(gaps.values()), places_of(latents), states)
    return [
        f"At some draws {term.name!r} takes the logarithm of a number that rounding has nearly "
        "made 0 or infinite, so mass beyond them is being lost. Work with logarithms there: "
        "logit=, log_rate=, np.logaddexp, or a distribution's log_cdf and log_mass."
        for term, gap in zip(gaps, found, strict=True)
        if (abs(gap) > _TOLERANCE).any()
    ][:1]
