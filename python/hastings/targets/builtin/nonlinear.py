import numpy as np
from numpy.typing import ArrayLike

from hastings._common import axis_labels
from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._common.layout import Layout
from hastings._core import core
from hastings.targets.builtin.base import Builtin

_MOST_DIMENSIONS = 10**7


class Banana(Builtin):
    """x[0] ~ N(0, scale²), x[1] ~ N(-curvature (x[0]² - scale²), 1), and the rest N(0, 1)."""

    def __init__(self, dim: int = 2, *, curvature: float = 0.03, scale: float = 10.0) -> None:
        super().__init__(Layout.of(check.count("dim", dim, 2, _MOST_DIMENSIONS)))
        self._curvature = check.finite("curvature", curvature)
        self._scale = check.positive("scale", scale)

    def _native(self) -> core.Target:
        return core.banana(self._curvature, self._scale)

    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        starts = rng.standard_normal((chains, self.dim))
        starts[:, 0] *= self._scale
        return starts


class Funnel(Builtin):
    """x[0] ~ N(0, scale²), and the rest are normal with variance exp(x[0])."""

    def __init__(self, dim: int = 10, *, scale: float = 3.0) -> None:
        super().__init__(Layout.of(check.count("dim", dim, 2, _MOST_DIMENSIONS)))
        self._scale = check.positive("scale", scale)

    def _native(self) -> core.Target:
        return core.funnel(self._scale)

    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((chains, self.dim))


class LogisticRegression(Builtin):
    """The coefficients of `y ~ Bernoulli(logit=design @ x)`, under N(0, prior_sd²) priors.

    For an intercept, give `design` a column of ones.
    """

    def __init__(self, design: ArrayLike, y: ArrayLike, *, prior_sd: float = 2.5) -> None:
        self._design = check.finite_array("design", design, [2])
        self._y = check.finite_array("y", y, [1])
        check.require("y", self._y, (self._y == 0) | (self._y == 1), "0 or 1")
        if len(self._y) != len(self._design):
            raise ValueError(
                f"y has {len(self._y)} values, but design has {len(self._design)} rows. Give one "
                "for each."
            )
        axis_labels.common("design and y", axis_labels.of(design)[:1], axis_labels.of(y))
        self._prior_sd = check.positive("prior_sd", prior_sd)
        super().__init__(Layout.of(self._design.shape[1]))

    def _native(self) -> core.Target:
        return core.logistic_regression(self._design, self._y, self._prior_sd)

    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        scales = 1 / (np.linalg.norm(self._design, axis=0) + 1 / self._prior_sd)
        return np.asarray(rng.standard_normal((chains, self.dim)) * scales)
