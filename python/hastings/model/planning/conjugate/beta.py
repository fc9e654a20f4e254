"""Independent proportions. A form is a log u + b log(1 - u)."""

from collections.abc import Iterator

from hastings.graph import Node
from hastings.model.analysis.conditional import Conditional, Write
from hastings.model.distributions import Beta, Binomial, Geometric, NegativeBinomial, Uniform
from hastings.model.distributions.links import LOGIT
from hastings.model.expressions.graph import ModelGraph
from hastings.model.planning.conjugate.forms import Form, shapes
from hastings.model.planning.conjugate.gamma import log_variates
from hastings.model.variables import Term


def forms(g: ModelGraph, term: Term) -> Iterator[Form]:
    x = term.value
    match term.distribution:
        case Beta(_parameters={"a": a, "b": b}):
            yield Form(x, a, b, offset=-1)
        case Uniform() as dist if dist._is_on(0, 1):
            yield Form(x, 0.0, 0.0)
        case Binomial(_parameters={"n": n, "p": p}):
            yield Form(p, x, n - x)
        case NegativeBinomial(_parameters={"n": n, "p": p}):
            yield Form(p, n, x)
        case Geometric(_parameters={"p": p}):
            yield Form(p, 1.0, x - 1)


def parameters(conditional: Conditional) -> list[Node] | None:
    return shapes(conditional, forms, "a", "b") if conditional.spans(0, 1) else None


def draw(conditional: Conditional) -> list[Write] | None:
    if (found := parameters(conditional)) is None:
        return None
    first, second = (log_variates(conditional.graph, shape) for shape in found)
    return conditional.written(LOGIT.inverse(first - second).node)
