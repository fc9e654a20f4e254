"""Starting values: typical ones, then a local search until every term is finite and not absurd."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings.model.analysis.conditional import MOST_COLOURS, Conditional
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.distributions.given import of_latent
from hastings.model.expressions.formula import Formula, values_at
from hastings.model.planning.enumeration import MOST_VALUES
from hastings.model.predictive import evaluated
from hastings.model.rewrites.simplify import simplified
from hastings.model.variables import Latent, Term

_REACHES = (1, 3, 0.1, 10, 1, 100, 0.01, 3, 1e3, 1, 1e-4, 1e5, 10)
_RETREATS = 20
_ROUNDS = 12 * len(_REACHES)
_ABSURD = -1e6
"""A term below this may be an exponential that has blown up, which no sampler climbs quickly."""
_EXPLOSIVE = 10
"""Halving a variable divides such a term by more than this, and a square by only 4."""


def read_init(latents: list[Latent], init: Any) -> dict[Latent, Floats]:
    """The states that a dict gives, with one row, or one for each chain."""
    if not isinstance(init, Mapping):
        raise TypeError(
            f"init must be a dict of starts by name for a model; got {check.show(init)}."
        )
    named, given = {latent.name: latent for latent in latents}, {}
    for name, value in init.items():
        if (latent := named.get(name)) is None:
            raise ValueError(f"init names {name!r}, but the latents are {check.show(list(named))}.")
        argument = f"init[{name!r}]"
        values = check.finite_array(argument, of_latent(latent, argument, value))
        if latent.shape not in (values.shape, values.shape[1:]) and values.ndim:
            raise ValueError(
                f"{argument} must have shape {latent.shape}, or that after an axis of chains; got "
                f"{values.shape}."
            )
        values = values if values.ndim else np.full(latent.shape, values)
        low, high = (
            latent.distribution._support() if latent.auxiliary else (latent.low, latent.high)
        )
        rows = values.reshape(-1, latent.value.size)
        check.require(argument, rows, (rows >= low) & (rows <= high), "in its support")
        states = latent.state_of(rows)
        check.require(argument, states, (states % 1 == 0) | (not latent.integer), "whole")
        given[latent] = states
    return given


class Starts:
    def __init__(self, model: FactorGraph, chains: int, rng: np.random.Generator) -> None:
        g, latents, terms = model.graph, model.latents, model.terms
        self.graph, self.latents, self.terms = g, latents, terms
        self._model, self.places, self.rng = model, model.places, rng
        self.states = np.zeros((chains, sum(latent.size for latent in latents)))
        self._heights = dict(zip(terms, simplified(g, *(term.node for term in terms)), strict=True))
        self._faults = {
            term: g("not", g("less", g("absolute", node), np.inf))
            for term, node in self._heights.items()
        }
        self._totals = Formula([g.sum(node) for node in self._heights.values()], self.places)
        self._searches: dict[Latent, list[tuple[Indices, Formula]]] = {}

    def find(self, given: Mapping[Latent, Floats]) -> Floats:
        for latent in self.latents:
            if len(given.get(latent, [0])) not in (1, len(self.states)):
                raise ValueError(
                    f"init[{latent.name!r}] has {len(given[latent])} rows, but there are "
                    f"{len(self.states)} chains. Give one value, or one for each chain."
                )
            self._of(latent)[:] = given[latent] if latent in given else self._typical(latent, 1)
        typical = self.states.copy()
        for turn in range(_ROUNDS + 1):
            faults = ~np.isfinite(self._totals(self.states))
            sound = ~faults.any(axis=1)
            if sound.all():
                break
            faulty = {self.terms[k] for k in np.flatnonzero(faults.any(axis=0))}
            suspects = [
                v
                for v in self.latents
                if v not in given and not faulty.isdisjoint(self._model.terms_of(v))
            ]
            if turn == _ROUNDS or not suspects:
                if not sound.any() or any(len(states) > 1 for states in given.values()):
                    raise self._failure(bool(given))
                self.states[~sound] = self.rng.choice(self.states[sound], (~sound).sum())
                break
            for latent in reversed(suspects):
                self._improve(latent, self._model.terms_of(latent), turn)
        for latent in self._searches if turn > 1 else ():  # The first turn stays near.
            self._retreat(latent, typical[:, self.places[latent.state] :][:, : latent.size])
        self._calm([v for v in self.latents if v not in given and not v.integer])
        for latent, states in given.items():
            if len(states) == 1:
                self._disperse(latent)
        return self.states

    def _of(self, latent: Latent) -> Floats:
        return self.states[:, self.places[latent.state] :][:, : latent.size]

    def _typical(self, latent: Latent, reach: float) -> Floats:
        assert latent.prior is not None
        if latent.integer and (latent.high - latent.low).max() < MOST_VALUES:
            ends = latent.low.astype(int), latent.high.astype(int) + 1
            return self.rng.integers(*ends, self._of(latent).shape).astype(float)
        shape = (latent.size,) if latent.size != latent.value.size else latent.prior.value.shape
        pair = evaluated(latent.prior, self.places, self.states)._typical()
        centre, spread = (
            np.broadcast_to(np.nan_to_num(part, nan=1.0), (len(self.states), *shape)).reshape(
                len(self.states), -1
            )[:, slice(None) if latent.missing is None else latent.missing]
            for part in pair
        )
        return self._near(latent, centre, spread, reach)

    def _near(self, latent: Latent, centre: Any, spread: Any, reach: float) -> Floats:
        low, high = latent.low, latent.high
        noise = self.rng.uniform(-1, 1, (len(self.states), latent.size))
        if latent.integer:
            return np.asarray(np.clip(np.rint(centre + reach * (spread + 0.5) * noise), low, high))
        shifted: Floats = centre + reach * spread * noise
        if latent.unbounded:
            return shifted
        # Scale the distance to the nearer bound, but by less than would reach the other.
        edge = np.where(centre - low <= high - centre, low, high)
        distance = np.where(centre == edge, np.where(edge == low, 1e-6, -1e-6), centre - edge)
        scaled = edge + distance * (1 + reach) ** noise
        scaled = np.where((scaled > low) & (scaled < high), scaled, edge + distance)
        return np.where(np.isfinite(edge), scaled, shifted)

    def _improve(self, latent: Latent, terms: list[Term], turn: int) -> None:
        """Tries new values for the elements under a fault, and keeps those that are no worse."""
        if latent not in self._searches:
            self._searches[latent] = self._search_of(latent, terms)
        values, reach = self._of(latent), _REACHES[turn % len(_REACHES)]
        for elements, faults in self._searches[latent]:
            before, old = faults(self.states), values[:, elements]
            trial = (
                self._typical(latent, reach) if turn % 2 else self._near(latent, values, 1, reach)
            )
            if before.shape[1] == 1 and turn % 3 < 2:  # Order is the usual joint constraint.
                trial = np.sort(trial if turn > 1 else values)[:, :: 1 - 2 * (turn % 3)]
            values[:, elements] = np.clip(trial, latent.low, latent.high)[:, elements]
            after = faults(self.states)
            # Only integers wander on a plateau, since reals would drift to absurd values.
            better = (after <= before) if latent.integer or reach <= 1 else (after < before)
            values[:, elements] = np.where(better & (before > 0), values[:, elements], old)

    def _retreat(self, latent: Latent, typical: Floats) -> None:
        """The search may have gone much further than it had to, so this halves the way back."""
        values = self._of(latent)
        for _ in range(_RETREATS):
            start = values.copy()
            for elements, faults in self._searches[latent]:
                old = values[:, elements]
                halfway = (old + typical[:, elements]) / 2
                values[:, elements] = np.rint(halfway) if latent.integer else halfway
                values[:, elements] = np.where(faults(self.states) == 0, values[:, elements], old)
            if np.array_equal(start, values):
                return

    def _calm(self, latents: list[Latent]) -> None:
        """Draws in towards 0, on the unconstrained scale, each variable that blows a term up."""
        totals = self._totals(self.states)
        absurd = totals < _ABSURD
        terms = {self.terms[k] for k in np.flatnonzero(absurd.any(axis=0))}
        suspects = {
            latent: np.array([term in own for term in self.terms])
            for latent in (latents if terms else ())
            if (own := set(self._model.terms_of(latent))) & terms
        }
        waiting = absurd.any(axis=1)
        while waiting.any():
            moved = np.zeros_like(waiting)
            for latent, columns in suspects.items():
                values = self._of(latent)
                old = values.copy()
                values[:] = _halfway_to_origin(old, latent.low, latent.high)
                trial = self._totals(self.states)
                before, after = totals[:, columns].sum(axis=1), trial[:, columns].sum(axis=1)
                calmer = waiting & (_EXPLOSIVE * abs(after) < -before)
                values[~calmer], totals[calmer] = old[~calmer], trial[calmer]
                moved |= calmer
            waiting = moved

    def _search_of(self, latent: Latent, terms: list[Term]) -> list[tuple[Indices, Formula]]:
        """Sets of elements to try, each with a count of its faults: by element, or in all."""
        g, everything = self.graph, np.arange(latent.size)
        conditional = Conditional.of(
            g, [latent], [Term(term.name, self._faults[term]) for term in terms]
        )
        whole = Formula([g.total(map(g.sum, conditional.nodes()))], self.places)
        if conditional.shares is not None:
            return [(everything, Formula([conditional.heights(conditional.present)], self.places))]
        searches = [(everything, whole)]
        for elements in conditional.dependence.colours(conditional.nodes(), MOST_COLOURS) or ():
            if (part := conditional.part(elements)).shares is not None:
                searches.append((elements, Formula([part.heights(part.present)], self.places)))
        return searches

    def _disperse(self, latent: Latent) -> None:
        values = self._of(latent)
        centre = values.copy()
        waiting: Any = slice(None)
        spread = 0.1 * abs(centre) + 1 if latent.integer else abs(centre) + 0.1
        for reach in (1, 1, 1, 0.5, 0) if latent.integer else (0.1, 1e-2, 1e-4, 0):
            trial = self._near(latent, centre, spread, reach) if reach else centre
            values[waiting] = trial[waiting]
            if not (waiting := ~np.isfinite(self._totals(self.states)).all(axis=1)).any():
                return

    def _failure(self, given: bool) -> ValueError:
        counts = Formula([*map(self.graph.sum, self._faults.values())], self.places)(self.states)
        if not counts.any():
            term = self.terms[np.isfinite(self._totals(self.states)).all(axis=0).argmin()]
            return ValueError(
                f"No start was found: the log densities of {term.name!r} are finite, but their sum "
                "overflows. Check its scale."
            )
        chain = np.where(counts.any(axis=1), counts.sum(axis=1), np.inf).argmin()
        term = self.terms[np.flatnonzero(counts[chain])[-1]]
        nodes = [self._heights[term], term.node if term.value is None else term.value.node]
        heights, values = (v[0] for v in values_at(nodes, self.places, self.states[[chain]]))
        offset = int(np.isfinite(heights).argmin())
        shown = check.show(values.reshape(len(heights), -1)[offset].squeeze())
        what = term.label(offset) + ("" if term.value is None else f" = {shown}")
        cause = (
            "has parameters that are not valid" if np.isnan(heights[offset]) else "is impossible"
        )
        return ValueError(
            f"No start was found: {what} {cause} (its log density is {heights[offset]}) wherever "
            "the "
            f"search went. Check the data and the model, and {'check' if given else 'then try'} "
            "init."
        )


def _halfway_to_origin(values: Floats, low: Floats, high: Floats) -> Floats:
    """The origin is 0, or else 1 inside the nearer bound, from which distances are logarithmic."""
    margin = np.minimum((high - low) / 2, 1.0)
    origin = np.clip(0.0, low + margin, high - margin)
    edge = np.where(origin - low <= high - origin, low, high)
    geometric = edge + (origin - edge) * np.sqrt((values - edge) / (origin - edge))
    return np.where(origin == 0, values / 2, geometric)
