"""Exact properties of a Markov chain on finitely many states."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings.theory import arguments, distances, linear_algebra, plots
from hastings.theory.state_space import MOST_STATES, States


def analyse(P: Any, target: Any = None) -> "Analysis":
    """Study the chain whose transition matrix is `P`, dense or sparse, with rows that sum to 1.

    `target` is the law that the chain is meant to have: a finite target, or its weights. With
    none, the chain's own stationary law is used. Each property is computed when first read.
    """
    return Analysis(P, target)


class Analysis:
    """What `analyse` returns. States are numbered from 0."""

    def __init__(self, P: Any, target: Any = None) -> None:
        self._chain = _read_matrix(P)
        self.size: int = self._chain.shape[0]
        self._target = None
        if target is not None:
            is_weights = not (callable(target) or hasattr(target, "_layout"))
            self._target = check.weights("target", target) if is_weights else States(target).law
            self._require_size("target", self._target)

    @cached_property
    def closed_classes(self) -> list[Indices]:
        """The sets of states that communicate and cannot be left, by their first state."""
        edges = linear_algebra.graph(self._chain)
        count, labels = csgraph.connected_components(edges, connection="strong")
        if count == 1:
            return [np.arange(self.size)]
        source, destination = (labels[ends] for ends in edges.nonzero())
        closed = np.setdiff1d(labels, source[source != destination])
        return sorted((np.flatnonzero(labels == label) for label in closed), key=lambda c: c[0])

    @property
    def transient_states(self) -> Indices:
        return np.setdiff1d(np.arange(self.size), np.concatenate(self.closed_classes))

    @property
    def irreducible(self) -> bool:
        return len(self.closed_classes[0]) == self.size

    @cached_property
    def periods(self) -> list[int]:
        """One for each closed class."""
        return [_period(self._within(states)) for states in self.closed_classes]

    @property
    def period(self) -> int:
        """With several closed classes, the least common multiple of their periods."""
        return math.lcm(*self.periods)

    @property
    def aperiodic(self) -> bool:
        return self.period == 1

    @cached_property
    def harmonic_functions(self) -> Floats:
        """A basis of the solutions of P h = h, one in each row: the probability, from each
        state, of ending in each closed class."""
        if self.harris_recurrent:
            return np.ones((1, self.size))
        basis = np.zeros((len(self.closed_classes), self.size))
        for row, states in zip(basis, self.closed_classes, strict=True):
            row[states] = 1
        if (passing := self.transient_states).size:
            staying = linear_algebra.part(linear_algebra.generator(self._chain), passing, passing)
            basis[:, passing] = linear_algebra.solve(staying, self._chain[passing] @ basis.T).T
        return basis

    @property
    def harris_recurrent(self) -> bool:
        """Whether every harmonic function is constant, so that averages converge to one limit
        from every start. There may still be transient states."""
        return len(self.closed_classes) == 1

    @cached_property
    def stationary_laws(self) -> Floats:
        """One row for each closed class. Every stationary law is a mixture of these."""
        laws = np.zeros((len(self.closed_classes), self.size))
        for law, states in zip(laws, self.closed_classes, strict=True):
            law[states] = linear_algebra.stationary_law(self._within(states))
        return laws

    @property
    def stationary(self) -> Floats:
        """With several closed classes: the target if that is invariant, else their even mixture."""
        if self._target is not None and not self.harris_recurrent and self.invariant:
            return self._target
        return np.asarray(self.stationary_laws.mean(axis=0))

    @cached_property
    def invariance_defect(self) -> float:
        """The total variation by which one step moves the target."""
        return 0.5 * float(abs(self._intended @ self._chain - self._intended).sum())

    @property
    def invariant(self) -> bool:
        """Whether each state of the target gains as much as it loses, to within rounding."""
        if self._target is None:
            raise ValueError(
                "Every finite chain leaves some law invariant. To ask about a particular one, "
                "call analyse(P, target)."
            )
        change = self._target @ linear_algebra.generator(self._chain)
        return bool(np.all(abs(change) <= 1e-10 * self._target + 1e-290))

    @property
    def balance_defect(self) -> float:
        """The largest |π(x) P(x, y) − π(y) P(y, x)|."""
        return self._balance[0]

    @property
    def reversible(self) -> bool:
        """Whether detailed balance holds, to within rounding."""
        return self._balance[1]

    @cached_property
    def eigenvalues(self) -> Any:
        """All of them, by decreasing real part."""
        return linear_algebra.eigenvalues(
            self._chain, self.irreducible and self._class_is_reversible
        )

    @cached_property
    def spectral_gap(self) -> float:
        """1 less the second largest real part of an eigenvalue. Transient states are left out."""
        return self._gap(modulus=False)

    @cached_property
    def absolute_gap(self) -> float:
        """1 less the second largest modulus of an eigenvalue. Transient states are left out."""
        return self._gap(modulus=True) if self.aperiodic else 0.0

    def total_variation(self, steps: int, start: int | ArrayLike | None = None) -> Floats:
        """The distance to `stationary` after 0, 1, ..., `steps` steps.

        `start` is a state or a law. With none, each distance is the worst over all states.
        """
        steps = check.count("steps", steps, least=0)
        return distances.by_step(self._chain, self.stationary, self._read_start(start), steps)

    def mixing_time(self, tolerance: float = 0.25, start: int | ArrayLike | None = None) -> float:
        """The first step at which `total_variation` is within `tolerance`; inf if there is none."""
        tolerance, law = arguments.fraction("tolerance", tolerance), self._read_start(start)
        if not (self.harris_recurrent and self.aperiodic) and self._floor(law) > tolerance:
            return math.inf
        return distances.first_within(self._chain, self.stationary, law, tolerance)

    def asymptotic_variance(self, h: ArrayLike) -> float:
        """The limit of n times the variance of the mean of n values. `h` has one for each state."""
        states, law, centred = self._centred(h)
        if len(states) == 1:
            return 0.0
        # Poisson's equation fixes u up to a constant, so u is set to 0 at the likeliest state.
        others = np.delete(np.arange(len(states)), law.argmax())
        matrix = linear_algebra.part(linear_algebra.generator(self._within(states)), others, others)
        u = linear_algebra.solve(matrix, centred[others])
        return max(0.0, float(2 * (law * centred)[others] @ u - law @ centred**2))

    def autocorrelation_time(self, h: ArrayLike) -> float:
        """The steps that are worth one independent draw, for the mean of `h`."""
        _, law, centred = self._centred(h)
        if np.ptp(centred) == 0:
            raise ValueError("h is constant, so it has no autocorrelation. Give one that varies.")
        return self.asymptotic_variance(h) / float(law @ centred**2)

    def plot(
        self, steps: int | None = None, start: int | ArrayLike | None = None, ax: Any = None
    ) -> Any:
        """Total variation by step, beside the rate that the absolute gap predicts."""
        if steps is None:
            steps = int(np.clip(6 / max(self.absolute_gap, 1e-9), 8, 10_000))
            steps = steps if self.absolute_gap > 0 else 20
        values = self.total_variation(steps, start)
        ax = plots.axes(ax, "steps", "total variation")
        label = "from the worst start" if start is None else "from the given start"
        ax.semilogy(np.maximum(values, 1e-16), ".-" if steps <= 50 else "-", label=label)
        rate = (1 - self.absolute_gap) ** np.arange(steps + 1)
        ax.semilogy(np.maximum(rate, 1e-16), "--", label="(1 − absolute gap) ^ steps")
        ax.legend()
        return ax

    def __repr__(self) -> str:
        facts = {
            "states": self.size,
            "invariant": None if self._target is None else self.invariant,
            "reversible": self.reversible,
            "irreducible": self.irreducible,
            "closed classes": len(self.closed_classes),
            "period": self.period,
        }
        listed = ", ".join(f"{name}: {fact}" for name, fact in facts.items() if fact is not None)
        return f"<Analysis of a chain; {listed}>"

    @property
    def _intended(self) -> Floats:
        return self.stationary if self._target is None else self._target

    @cached_property
    def _balance(self) -> tuple[float, bool]:
        return linear_algebra.balance(self._chain, self._intended)

    @cached_property
    def _class_is_reversible(self) -> bool:
        return linear_algebra.balance(self._chain, self.stationary_laws[0])[1]

    def _within(self, states: Indices) -> Any:
        return linear_algebra.part(self._chain, states, states)

    def _gap(self, modulus: bool) -> float:
        if not self.harris_recurrent:
            return 0.0
        chain = self._within(self.closed_classes[0])
        return 1 - linear_algebra.second_eigenvalue(chain, self._class_is_reversible, modulus)

    def _floor(self, start: Floats | None) -> float:
        """A distance that the chain never gets below. A closed class keeps what it has, and
        passes it round its cyclic parts."""
        stationary, floor = self.stationary, 0.0
        for states, period in zip(self.closed_classes, self.periods, strict=True):
            share = stationary[states].sum() / period
            if start is None:
                floor = max(floor, 1 - share)
            else:
                parts = _depths(self._within(states)) % period
                floor += np.maximum(np.bincount(parts, start[states]) - share, 0).sum()
        return floor

    def _centred(self, h: ArrayLike) -> tuple[Indices, Floats, Floats]:
        values = self._require_size("h", check.finite_array("h", h).ravel())
        if not self.harris_recurrent:
            raise ValueError(
                f"P has {len(self.closed_classes)} closed classes, so the limit of an average "
                "depends on the start. Analyse one class at a time."
            )
        states = self.closed_classes[0]
        law = self.stationary[states]
        return states, law, values[states] - law @ values[states]

    def _read_start(self, start: Any) -> Floats | None:
        if start is None:
            return None
        if np.iterable(start):
            return self._require_size("start", check.weights("start", start))
        return np.eye(1, self.size, check.count("start", start, 0, self.size - 1)).ravel()

    def _require_size(self, name: str, values: Floats) -> Floats:
        if len(values) != self.size:
            raise ValueError(
                f"{name} has {len(values)} values, but P has {self.size} states. Give one for each."
            )
        return values


def _read_matrix(P: Any) -> Any:
    shape = P.shape if hasattr(P, "shape") else check.real_array("P", P).shape
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] == 0:
        raise ValueError(f"P must be a square matrix; got shape {shape}.")
    if shape[0] > MOST_STATES:
        raise ValueError(
            f"P has {shape[0]:,} states, and the limit is {MOST_STATES:,}. Merge states, or use "
            "coupling_bound."
        )
    if sparse.issparse(P):
        chain = sparse.csr_array(P, copy=True)
        chain.sum_duplicates()
        chain.data = entries = check.finite_array("the entries of P", chain.data)
        check.require("the entries of P", entries, entries >= 0, "0 or more")
        chain.eliminate_zeros()
    else:
        chain = check.probabilities("P", P)
        check.require("P", chain, chain >= 0, "0 or more")
    totals = chain.sum(axis=1)
    if abs(totals[worst := abs(totals - 1).argmax()] - 1) > 1e-6:
        raise ValueError(
            f"Each row of P must sum to 1, but row {worst} sums to {totals[worst]:.8g}. P[x, y] is "
            "the probability of going from x to y."
        )
    return linear_algebra.stored(chain / totals[:, None])


def _depths(chain: Any) -> Indices:
    depths = csgraph.shortest_path(linear_algebra.graph(chain), "D", unweighted=True, indices=0)
    return np.asarray(depths, np.intp)


def _period(chain: Any) -> int:
    if chain.diagonal().any():
        return 1
    depths, (source, destination) = _depths(chain), chain.nonzero()
    return int(np.gcd.reduce(depths[source] + 1 - depths[destination]))
