from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout, Variable
from hastings._core import core
from hastings.targets.builtin.base import WithConditionals


class HierarchicalNormal(WithConditionals):
    """The James–Stein model, with the variables `theta`, `mu` and `A`.

    y[i] ~ N(theta[i], variance) and theta[i] ~ N(mu, A). The prior of mu is flat, and that of A is
    proportional to A^(-a-1) exp(-b/A). The default kernel draws (A, mu) given theta, then theta.
    """

    def __init__(self, y: ArrayLike, variance: float = 1.0, a: float = 2.0, b: float = 2.0) -> None:
        self.y = check.finite_array("y", y, [1])
        self.y.flags.writeable = False
        self.variance = check.positive("variance", variance)
        self.a, self.b = check.finite("a", a), check.positive("b", b)
        groups = len(self.y)
        if self.a + (groups - 1) / 2 <= 0:
            raise ValueError(
                f"a is {self.a}, so the posterior is improper. With {groups} values of y it must "
                f"exceed {(1 - groups) / 2}."
            )
        variables = {
            "theta": Variable(0, (groups,)),
            "mu": Variable(groups),
            "A": Variable(groups + 1),
        }
        super().__init__(
            Layout.of(groups + 2, np.append(np.full(groups + 1, -np.inf), 0), variables=variables)
        )

    @cached_property
    def _law(self) -> core.HierarchicalNormal:
        return core.HierarchicalNormal(self.y.tolist(), self.variance, self.a, self.b)

    def _conditional(self, indices: Indices) -> core.Kernel | None:
        return self._law.gibbs(indices.tolist())

    def _sweep(self) -> list[Indices]:
        return [np.array([self.dim - 1, self.dim - 2]), np.arange(self.dim - 2)]

    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        """From nearly complete shrinkage to none."""
        kept, centre = rng.uniform(0.2, 1.0, (chains, 1)), self.y.mean()
        starts = np.empty((chains, self.dim))
        np.multiply(kept, self.y - centre, out=starts[:, :-2])
        starts[:, :-2] += centre
        starts[:, -2] = centre
        starts[:, -1:] = kept**2 * self.y.var() + self.b / self.dim
        return starts
