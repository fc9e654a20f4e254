"""Conditionals of reals that can be drawn exactly. docs/conjugacy.md shows how to add one."""

from collections.abc import Callable

from hastings.model.analysis.conditional import Conditional, Write
from hastings.model.planning.conjugate import beta, dirichlet, gamma, joint_normal, normal

FAMILIES: dict[str, Callable[[Conditional], list[Write] | None]] = {
    "Conjugate normal": normal.draw,
    "Conjugate gamma": gamma.draw,
    "Conjugate beta": beta.draw,
    "Conjugate Dirichlet": dirichlet.draw,
    "Joint normal": joint_normal.draw,
}
