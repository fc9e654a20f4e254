"""Vectors of probabilities. A form is a log u."""

from collections.abc import Iterator

from hastings.model.analysis.conditional import Conditional, Write
from hastings.model.distributions import Categorical, Dirichlet, Multinomial
from hastings.model.distributions.multivariate import normalised
from hastings.model.expressions.graph import ModelGraph
from hastings.model.planning.conjugate.forms import Form, shapes
from hastings.model.planning.conjugate.gamma import log_variates
from hastings.model.variables import Term


def forms(g: ModelGraph, term: Term) -> Iterator[Form]:
    x = term.value
    match term.distribution:
        case Dirichlet(_parameters={"alpha": alpha}):
            yield Form(x, alpha, offset=-1)
        case Multinomial(_parameters={"n": n, "p": p}):
            yield Form(p, x, others=(n,))
        case Categorical(_parameters={"p": p}) as dist:
            yield Form(dist._chosen(p, x), 1.0, others=(x,))
        case None if term.node.op == "log":
            yield Form(g.array(term.node.args[0]), 1.0)


def draw(conditional: Conditional) -> list[Write] | None:
    """It writes the state, which is of logarithms, so that no probability underflows."""
    g, latent = conditional.graph, conditional.writes[0].latent
    if not isinstance(latent.distribution, Dirichlet) or conditional.free is not latent.value:
        return None
    if (found := shapes(conditional, forms, "a")) is None:
        return None
    logs = log_variates(g, found[0]).reshape(-1, latent.shape[-1])
    if latent.natural:
        totals = g.array(g.variates("normal", len(logs)), len(logs), 1)
        return [Write(latent, (normalised(logs)[1] + totals).node)]
    return [Write(latent, (logs[:, :-1] - logs[:, -1:]).node)]
