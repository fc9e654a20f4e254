"""Raw speed: a random walk of the optimal scale on a standard normal, scored in steps."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Walk:
    dim: int
    chains: int = 16
    draws: int = 100

    @property
    def scale(self) -> float:
        return 2.38 / self.dim**0.5

    @property
    def thin(self) -> int:
        return 100_000 // self.dim

    @property
    def steps(self) -> int:
        return self.chains * self.draws * self.thin

    def starts(self, seed: int) -> np.ndarray:
        """Exact draws, so that no warm-up is needed."""
        return np.random.default_rng(seed).normal(size=(self.chains, self.dim))
