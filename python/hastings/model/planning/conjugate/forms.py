"""A term's log density, written as the members of one conjugate family all are."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from hastings.graph import Node
from hastings.graph.numpy_rules.elementwise import broadcast
from hastings.model.analysis.conditional import Conditional, Share
from hastings.model.expressions.graph import ModelGraph
from hastings.model.variables import Term


class Form(NamedTuple):
    """A log density as a function of the expression `u` alone, given `a` and `b`. Each family says
    what they mean. Whatever else the density holds depends only on those two and the `others`."""

    u: Any
    a: Any
    b: Any = 0.0
    offset: float = 0.0
    """Is added to each power, apart from a and b: a shape less 1 would lose a tiny shape."""
    others: tuple[Any, ...] = ()


Family = Callable[[ModelGraph, Term], Iterable[Form]]


def forms_of(conditional: Conditional, family: Family) -> list[Form] | None:
    """Every term in a form of which only u is free to change, as nodes of one size; or None."""
    found = []
    for term in conditional.touched:
        for form in as_nodes(conditional.graph, term, family):
            u, a, b, *others = map(conditional.view, (form.u, form.a, form.b, *form.others))
            if conditional.dependence(u) and not conditional.dependence(a, b, *others):
                found.append(Form(u, a, b, form.offset, tuple(others)))
                break
        else:
            return None
    return found


def as_nodes(g: ModelGraph, term: Term, family: Family) -> list[Form]:
    """They are remembered, since each variable of the term asks."""
    if family not in term.forms:
        forms = []
        for form in family(g, term):
            shape, nodes = broadcast(g, [form.u, form.a, form.b])
            u, a, b = (g.expand(node, math.prod(shape)) for node in nodes)
            forms.append(Form(u, a, b, form.offset, tuple(other.node for other in form.others)))
        term.forms[family] = forms
    return term.forms[family]


def offsets(share: Share, u: Node, offset: float) -> Node:
    g = share.graph
    if not offset:
        return g.scalar(0.0)
    return share.collect(share.pick(g.expand(g.scalar(offset), u.size)))


def shapes(conditional: Conditional, family: Family, *fields: str) -> list[Node] | None:
    """Where each u is the variable itself: for each of the forms' fields, 1 plus its total."""
    g, forms = conditional.graph, forms_of(conditional, family)
    if forms is None or not all(conditional.dependence.is_copy(form.u) for form in forms):
        return None
    shares = [(conditional.share(form.u, exact=True), form) for form in forms]
    whole = g.total([g.scalar(1.0), *(offsets(s, form.u, form.offset) for s, form in shares)])
    return [
        conditional.total([whole, *(s.collect(s.pick(getattr(form, field))) for s, form in shares)])
        for field in fields
    ]
