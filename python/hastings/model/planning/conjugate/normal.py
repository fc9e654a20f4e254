"""Independent normal elements. A form is -a u²/2, where u is affine in them."""

from collections.abc import Iterator

import numpy as np

from hastings.graph import Node
from hastings.model.analysis.conditional import Conditional, Write
from hastings.model.analysis.dependence import Entangled
from hastings.model.distributions import LogNormal, MultivariateNormal, Normal
from hastings.model.expressions.graph import ModelGraph
from hastings.model.planning.conjugate.forms import Form, forms_of
from hastings.model.variables import Term


def forms(g: ModelGraph, term: Term) -> Iterator[Form]:
    x = term.value
    match term.distribution:
        case Normal(_parameters={"loc": mean, "scale": sd}):
            yield Form(x - mean, 1 / sd**2)
        case LogNormal(_parameters={"mean": mean, "s": sd}):
            yield Form(np.log(x) - mean, 1 / sd**2, others=(x,))
        case MultivariateNormal() as dist:
            mean, matrix = dist._parameters.values()
            yield Form((x - mean) @ dist._whitening(), 1.0, others=(matrix,))


def affine_forms(conditional: Conditional) -> list[Form] | None:
    """The forms of a conditional that is Gaussian."""
    found = forms_of(conditional, forms) if conditional.spans(-np.inf, np.inf) else None
    return found if found and all(conditional.dependence.is_affine(f.u) for f in found) else None


def parameters(conditional: Conditional) -> tuple[Node, Node] | None:
    """The means and precisions."""
    if (found := affine_forms(conditional)) is None:
        return None
    g, zero = conditional.graph, conditional.at(0)
    pulls, precisions = [], []
    for residual, weight, *_ in found:
        try:
            share = conditional.share(residual)
        except Entangled:
            return None
        slope = conditional.dependence.slope(residual, np.ones(conditional.size))
        slope, offset, weight = map(share.pick, (slope, zero(residual), weight))
        precisions.append(share.collect(g("multiply", slope, slope), weight))
        pulls.append(share.collect(g("multiply", g("negative", slope), offset), weight))
    precision = conditional.total(precisions)
    return g("multiply", conditional.total(pulls), g("divide", 1.0, precision)), precision


def draw(conditional: Conditional) -> list[Write] | None:
    if (found := parameters(conditional)) is None:
        return None
    g = conditional.graph
    return conditional.written(unstandardised(g, g.variates("normal", conditional.size), *found))


def unstandardised(g: ModelGraph, noise: Node, mean: Node, precision: Node) -> Node:
    return g("add", mean, g("multiply", g("sqrt", g("divide", 1.0, precision)), noise))
