import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout, Variable
from hastings._core import core
from hastings.targets.builtin.base import WithConditionals


class Finite(WithConditionals):
    """Any law on a grid. `weights` is an n-d array, and the state is an index into it."""

    def __init__(self, weights: ArrayLike) -> None:
        self.weights = np.atleast_1d(check.finite_array("weights", weights))
        check.require("weights", self.weights, self.weights >= 0, "zero or more")
        if not 0 < self.weights.max() < np.finfo(float).max / self.weights.size:
            raise ValueError(
                "weights must have a positive, finite sum, but their largest is "
                f"{self.weights.max()}. Rescale them."
            )
        self.weights.flags.writeable = False
        super().__init__(Layout.of(self.weights.ndim, 0, np.array(self.weights.shape) - 1, True))

    @cached_property
    def _law(self) -> core.Finite:
        return core.Finite(self.weights)

    def _conditional(self, indices: Indices) -> core.Kernel | None:
        return self._law.gibbs() if len(indices) == self.dim else None

    def _sweep(self) -> list[Indices]:
        return [np.arange(self.dim)]

    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        # Spread over the whole support, so that a kernel that cannot cross it is found out.
        cells = np.resize(rng.permutation(np.flatnonzero(self.weights)), chains)
        return np.column_stack(np.unravel_index(cells, self.weights.shape)).astype(float)


class Ising(WithConditionals):
    """Spins of -1 or 1 on a lattice, with log density `coupling` Σ s s' + `field` Σ s.

    The first sum is over neighbouring pairs, so `coupling` is J / kT. `shape` is a tuple, or the
    side of a square. `result["spins"]` has that shape, and `result["x"]` is flat.
    """

    def __init__(
        self,
        shape: int | tuple[int, ...],
        coupling: float,
        *,
        field: float = 0.0,
        periodic: bool = True,
    ) -> None:
        sides = (
            list(shape)
            if isinstance(shape, tuple | list | np.ndarray) and np.iterable(shape)
            else [shape, shape]
        )
        self.shape = tuple(check.count("shape", side) for side in sides)
        if not self.shape or (sites := math.prod(self.shape)) > 10**7:
            raise ValueError(
                f"shape must give from 1 to 10,000,000 sites; got {check.show(shape)}."
            )
        self.coupling, self.field = check.finite("coupling", coupling), check.finite("field", field)
        self.periodic = check.flag("periodic", periodic)
        super().__init__(Layout.of(sites, -1, 1, True, {"spins": Variable(0, self.shape)}))

    @cached_property
    def _law(self) -> core.Ising:
        return core.Ising(self.shape, self.coupling, self.field, self.periodic)

    def _conditional(self, indices: Indices) -> core.Kernel | None:
        sites = np.sort(indices).tolist()
        return self._law.gibbs(sites) if self._law.independent(sites) else None

    def _sweep(self) -> list[Indices]:
        """The squares of a chessboard. A ring of odd length needs a third colour."""
        rings = [self.periodic and side > 2 and side % 2 == 1 for side in self.shape]
        colours = np.zeros(self.shape, int)
        for places, side, odd_ring in zip(np.indices(self.shape), self.shape, rings, strict=True):
            colours += np.where(odd_ring & (places == side - 1), 2, places % 2)
        colours %= 2 + any(rings)
        return [np.flatnonzero(colours == colour) for colour in np.unique(colours)]

    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        return rng.choice([-1.0, 1.0], (chains, self.dim))
