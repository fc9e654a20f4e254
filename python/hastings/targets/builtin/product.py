from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._common.layout import Layout
from hastings._core import core
from hastings.targets.builtin.base import Builtin

# SciPy's names, in the order of the core's families.
_FAMILIES = (
    "norm",
    "t",
    "logistic",
    "laplace",
    "gumbel_r",
    "loggamma",
    "gamma",
    "invgamma",
    "lognorm",
    "beta",
)
# Special cases of those. Their shapes are the defaults of 1.
_ALIASES = {"cauchy": "t", "expon": "gamma", "uniform": "beta"}


class Product(Builtin):
    """Independent coordinates, each with a frozen `scipy.stats` law. Not normalised.

    Give a list of laws, or one law and `dim`. The families are norm, t, cauchy, logistic, laplace,
    gumbel_r, loggamma, gamma, expon, invgamma, lognorm, beta and uniform.
    """

    def __init__(self, laws: Any, dim: int = 1) -> None:
        self._laws = list(laws) if np.iterable(laws) else [laws]
        self._repeats = check.count("dim", dim, most=10**7)
        if not self._laws or (len(self._laws) > 1 and self._repeats > 1):
            raise ValueError(
                f"laws has {len(self._laws)} entries and dim is {dim}. Give a list of laws, or one "
                "law and dim."
            )
        rows = [_row(f"laws[{i}]", law) for i, law in enumerate(self._laws)]
        self._rows = np.repeat(rows, self._repeats, axis=0)
        low, high = np.repeat([law.support() for law in self._laws], self._repeats, axis=0).T
        super().__init__(Layout.of(len(self._rows), low, high))

    def _native(self) -> core.Target:
        return core.product(self._rows)

    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        levels = rng.uniform(0.05, 0.95, (len(self._laws), chains, self._repeats))
        starts = np.hstack([law.ppf(level) for law, level in zip(self._laws, levels, strict=True)])
        low, high = self._own_layout.low, self._own_layout.high
        return np.asarray(np.clip(starts, np.nextafter(low, high), np.nextafter(high, low)))


def _row(name: str, law: Any) -> list[float]:
    family = getattr(getattr(law, "dist", None), "name", None)
    if family not in (*_FAMILIES, *_ALIASES):
        raise TypeError(
            f"{name} must be a frozen SciPy law such as scipy.stats.gamma(2), of one of the "
            f"families {', '.join([*_FAMILIES, *_ALIASES])}; got {family or check.show(law)}."
        )
    keys = [*(law.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(keys, law.args, strict=False)) | law.kwds
    location = check.finite(f"loc of {name}", given["loc"])
    *shapes, scale = (
        check.positive(f"{key} of {name}", given[key]) for key in keys if key != "loc"
    )
    return [_FAMILIES.index(_ALIASES.get(family, family)), location, scale, *shapes, 1, 1][:5]
