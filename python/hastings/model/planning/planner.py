"""Chooses an update for each variable, from what it can prove about its conditional."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings._common.checks import Indices
from hastings._core import core
from hastings.graph import Node
from hastings.kernels.automatic import Automatic
from hastings.kernels.base import Kernel
from hastings.kernels.context import Context
from hastings.model.analysis.conditional import Block, Write
from hastings.model.distributions import Dirichlet
from hastings.model.expressions.formula import Formula
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, leaves
from hastings.model.planning import conjugacy, interweaving, spike_slab
from hastings.model.planning.group_moves import symmetries
from hastings.model.planning.marginalise import terms_by_latent
from hastings.model.rewrites.linear_predictors import projected
from hastings.model.rewrites.simplify import simplified
from hastings.model.run.metropolis import Walks
from hastings.model.variables import Latent, Term, places_of

_MOST_COLOURS = 32
_FEW = 12  # Elements of a variable that is not an array of effects.
_MOST_UNSTRUCTURED = 100
_MOST_LINES = 20
_INSEPARABLE = 0.03  # One at a time, predictors this collinear take a thousand sweeps a draw.
_MOST_SYMMETRIC = 4


@dataclass
class Update:
    """One line of the plan. With no `kernels` it is left to the general kernel."""

    name: str
    indices: Indices
    kernels: list[Any]


class Sweep(Kernel):
    def __init__(self, updates: Sequence[Update]) -> None:
        self.updates = updates
        super().__init__(_union([update.indices for update in updates]))

    @property
    def general(self) -> Indices:
        """The coordinates that may be moved along the gradient."""
        return np.concatenate([np.arange(0), *(u.indices for u in self.updates if not u.name)])

    @property
    def is_general(self) -> bool:
        return not any(update.name for update in self.updates)

    def _build(self, context: Context) -> Any:
        updates = self.updates
        if len(updates) > _MOST_LINES:  # As for variables made in a loop.
            names = dict.fromkeys(update.name for update in updates if update.kernels)
            merged = [_merged(name, [u for u in updates if u.name == name]) for name in names]
            updates = [*merged, *(update for update in updates if not update.kernels)]
        kernels = []
        for update in updates:
            own, block = update.kernels, context.moves(update.indices)
            own = own or [Automatic(update.indices)._build(context)]
            kernels.append(core.named_scan(own, update.name, block) if update.name else own[0])
        return kernels[0] if len(kernels) == 1 else core.fixed_scan(kernels, 0)


def _union(parts: Sequence[Indices]) -> Indices:
    present = np.zeros(max(part.max() for part in parts) + 1, bool)
    for part in parts:
        present[part] = True
    return np.flatnonzero(present)


def _merged(name: str, updates: Sequence[Update]) -> Update:
    kernels = [kernel for update in updates for kernel in update.kernels]
    return Update(name, _union([update.indices for update in updates]), kernels)


def _removing(
    found: Iterator[tuple[Update, list[Latent]]], waiting: dict[Latent, None]
) -> list[Update]:
    """The updates. What each moves stops waiting before the next is sought."""
    updates = []
    for update, moved in found:
        updates.append(update)
        for latent in moved:
            del waiting[latent]
    return updates


class Planner:
    """For a state that holds `latents`, with a log density that is the sum of `terms`."""

    def __init__(self, graph: ModelGraph, latents: list[Latent], terms: list[Term]) -> None:
        self.graph, self.places = graph, places_of(latents)
        self.terms = terms_by_latent(latents, terms)
        self._latent = {latent.state: latent for latent in latents}
        self._walks = Walks(self.places)
        self._blocks: dict[Latent, Block] = {}

    def plan(self, latents: list[Latent]) -> list[Update]:
        """Updates that move these variables, and no others."""
        waiting = dict.fromkeys(latents)
        updates = _removing(self._selections(waiting), waiting)
        unpaired = dict(waiting)
        updates += _removing(self._gaussians(waiting), waiting)
        exact = {latent: self.exact(latent) for latent in waiting}
        rest = [latent for latent in waiting if not exact[latent]]
        if rest and self._is_unstructured(latents):
            return [self._general(latents)]
        reals = [latent for latent in rest if not latent.integer]
        together = self._coupled(reals) | self._multiplied(reals)
        for latent in waiting:
            if latent not in together:
                own = exact[latent] or self._metropolis(self._block(latent), latent)
                if own is None and not latent.integer:
                    together[latent] = None
                else:
                    updates.append(own or self._general([latent]))
        # Labels go first, while the starts of the reals still tell the components apart.
        integer = np.repeat([v.integer for v in self.terms], [v.size for v in self.terms])
        updates.sort(key=lambda update: not integer[update.indices[0]])
        updates += [*self._flips(unpaired), *self._joint_moves(dict.fromkeys(latents))]
        updates += self._symmetries(waiting)
        if not together:
            return updates
        # The general kernel goes last, since it leaves the log density up to date.
        return [*self._cheap_again(updates), *updates, self._general(together)]

    def _cheap_again(self, updates: list[Update]) -> list[Update]:
        """Once totals by group are known, a second round costs little until they change."""
        read = [
            self.indices(self._latent[leaf])
            for leaf in leaves(*itertools.chain(*self._walks.totals))
        ]
        if not read:
            return []
        return list(
            itertools.takewhile(lambda u: not np.isin(u.indices, _union(read)).any(), updates)
        )

    def exact(self, latent: Latent, elements: Indices | None = None) -> Update | None:
        """Draws from the conditionals of a variable, or of some of its elements."""
        g, terms = self.graph, self.terms[latent]
        if isinstance(latent.distribution, Dirichlet) and elements is None:
            writes = conjugacy.dirichlet(g, latent, [t for t in terms if not t.constraint])
            return None if writes is None else self._gibbs("Conjugate Dirichlet", writes)
        if latent.auxiliary:
            return None
        block = Block.natural(g, latent, terms) if latent.natural else self._block(latent)
        return self._exact(block if elements is None else block.part(elements), latent.integer)

    def joint(self, latents: Sequence[Latent]) -> Update | None:
        if not all(latent.unbounded for latent in latents):
            return None
        return self._joint(Block.of(self.graph, latents, self._terms_of(*latents)))

    def indices(self, latent: Latent) -> Indices:
        return self.places[latent.state] + np.arange(latent.size)

    def _block(self, latent: Latent) -> Block:
        if latent not in self._blocks:
            self._blocks[latent] = Block.of(self.graph, [latent], self.terms[latent])
        return self._blocks[latent]

    def _terms_of(self, *latents: Latent) -> list[Term]:
        return list(dict.fromkeys(term for latent in latents for term in self.terms[latent]))

    def _among(self, nodes: Iterable[Node], latents: dict[Latent, None]) -> list[Latent]:
        return [latent for node in nodes if (latent := self._latent[node]) in latents]

    def _written(self, writes: list[Write]) -> Indices:
        return np.concatenate([self.indices(write.latent)[write.elements] for write in writes])

    def _gibbs(self, name: str, writes: list[Write]) -> Update:
        g = self.graph
        drawn = simplified(g, *(write.node for write in self._if_possible(writes)))
        formula = Formula(projected(g, drawn), self.places)
        indices = self._written(writes)
        return Update(name, indices, [core.formula_gibbs(formula.native, indices.tolist())])

    def _if_possible(self, writes: list[Write]) -> list[Write]:
        """A draw is refused, as by a Metropolis step, where rounding put it on a bound or it breaks
        a constraint that its rule left out."""
        g, checked = self.graph, [write.unless_on_a_bound(self.graph) for write in writes]
        reals = [write.latent for write in writes if not write.latent.integer]
        constraints = [g.sum(term.node) for term in self._terms_of(*reals) if term.constraint]
        if not constraints:
            return checked
        states = {
            w.latent.state: g.spliced(w.latent.state, np.arange(w.latent.size)[w.elements], w.node)
            for w in writes
        }
        holds = g("less", -np.inf, Substitution(g, states)(g.total(constraints)))
        return [replace(write, node=g("where", holds, write.node, np.nan)) for write in checked]

    def _general(self, latents: Collection[Latent]) -> Update:
        name = "Enumeration and walks" if any(latent.integer for latent in latents) else ""
        return Update(name, _union([self.indices(latent) for latent in latents]), [])

    def _joint(self, block: Block) -> Update | None:
        drawn = conjugacy.joint_normal(block)
        return None if drawn is None else self._gibbs("Joint normal", block.written(drawn))

    def _exact(self, block: Block, integer: bool, split: bool = True) -> Update | None:
        if integer:
            if found := conjugacy.enumeration(block):
                return self._gibbs("Enumeration", block.written(found.draw))
        else:
            if any(term.constraint for term in block.terms):
                block = replace(block, terms=[term for term in block.terms if not term.constraint])
            for name, rule in conjugacy.RULES.items():
                if drawn := rule(block):
                    return self._gibbs(name, block.written(drawn))
            if split and (joint := self._joint(block)):
                return joint
        updates = []
        for part in self._colours(block, integer) if split and block.shares is None else ():
            if (update := self._exact(part, integer, split=False)) is None:
                return None
            updates.append(update)
        return _merged(f"{updates[0].name} in {len(updates)} colours", updates) if updates else None

    def _colours(self, block: Block, integer: bool) -> Iterator[Block]:
        """Parts whose elements are independent. A few reals are better moved together, unless only
        factors join them, as an ordering does."""
        stated = replace(block, terms=[term for term in block.terms if term.distribution])
        apart = integer or (block.size <= _FEW and len(stated.touched) > 1 and stated.shares)
        most = _MOST_COLOURS if apart else min(_MOST_COLOURS, block.size // 4)
        return map(block.part, block.dependence.colours(block.nodes(), most) or ())

    def _metropolis(self, block: Block, latent: Latent) -> Update | None:
        if latent.auxiliary or (latent.integer and block.size == 1 and block.high < np.inf):
            return None
        parts = [block] if block.shares is not None else list(self._colours(block, latent.integer))
        if not parts or any(part.shares is None for part in parts):
            return None
        written = [self._written(part.writes) for part in parts]
        kernels = [
            self._walks(part, latent.integer, indices.tolist())
            for part, indices in zip(parts, written, strict=True)
        ]
        return Update("Metropolis", _union(written), kernels * (1 + latent.integer))

    def _is_unstructured(self, latents: list[Latent]) -> bool:
        """Whether these are the whole state, and few reals with no hierarchy among them."""
        return (
            len(latents) == len(self._latent)
            and sum(latent.size for latent in latents) <= _MOST_UNSTRUCTURED
            and not any(latent.integer or self._parents(latent) for latent in latents)
            and not conjugacy.are_collinear(self.graph, self.terms)
        )

    def _parents(self, latent: Latent) -> list[Node]:
        """The variables in the prior of an array of effects, which factors may state."""
        if latent.size == 1 or latent.gaps is not None:
            return []
        priors = [
            term
            for term in self.terms[latent]
            if term.distribution and latent.state in leaves(term.value.node)
        ]
        return [leaf for term in priors for leaf in term.leaves if leaf is not latent.state]

    def _coupled(self, latents: list[Latent]) -> dict[Latent, None]:
        """Single numbers and entangled coefficients that meet in a likelihood, and so are likely
        to be correlated."""
        few = {
            latent: None
            for latent in latents
            if latent.size == 1
            or (
                latent.size <= _FEW
                and self._block(latent).shares is None
                and not self._parents(latent)
            )
        }
        priors = {latent.prior for latent in self._latent.values() if latent.gaps is None}
        groups = [
            self._among(term.leaves, few) for term in self._terms_of(*few) if term not in priors
        ]
        return {latent: None for group in groups if len(group) > 1 for latent in group}

    def _multiplied(self, latents: list[Latent]) -> dict[Latent, None]:
        """Arrays that multiply each other in a likelihood, whose ridges only a gradient follows."""
        arrays, found = {v: None for v in latents if v.size > 1}, dict[Latent, None]()
        for term in self._terms_of(*arrays):
            own = [v for v in self._among(term.leaves, arrays) if v.prior is not term]
            if len(own) > 1 and interweaving.multiply_smoothly(self.graph, own, term):
                found |= dict.fromkeys(own)
        return found

    def _switched(self, latents: dict[Latent, None]) -> Iterator[tuple[Latent, Latent]]:
        """Indicators and their effects, as long as both are among the latents."""
        for indicator in [latent for latent in latents if latent.integer]:
            around = dict.fromkeys(leaf for term in self.terms[indicator] for leaf in term.leaves)
            for effect in self._among(around, latents):
                if indicator in latents and spike_slab.switches(
                    self.graph, indicator, effect, self.terms
                ):
                    yield indicator, effect

    def _selections(self, waiting: dict[Latent, None]) -> Iterator[tuple[Update, list[Latent]]]:
        for indicator, effect in self._switched(waiting):
            if writes := spike_slab.selection(self.graph, indicator, effect, self.terms):
                yield self._gibbs("Indicators with their effects", writes), [indicator, effect]

    def _flips(self, latents: dict[Latent, None]) -> Iterator[Update]:
        for pair in self._switched(latents):
            found = spike_slab.flips(self.graph, *pair, self._terms_of(*pair))
            if updates := [self._gibbs("", writes) for writes in found]:
                yield _merged("Indicators with their effects (Metropolis)", updates)

    def _symmetries(self, latents: dict[Latent, None]) -> Iterator[Update]:
        for term in self._terms_of(*(latent for latent in latents if latent.size > 1)):
            arrays = [latent for latent in self._among(term.leaves, latents) if latent.size > 1]
            arrays = [latent for latent in arrays if latent.prior is not term]
            if 1 < len(arrays) <= _MOST_SYMMETRIC:
                for name, block in symmetries(self.graph, arrays, term, self._terms_of(*arrays)):
                    if update := self._along(name, block, block.writes[0].latent):
                        yield update

    def _gaussians(self, waiting: dict[Latent, None]) -> Iterator[tuple[Update, list[Latent]]]:
        """Joins the coefficients that share terms, where together they are still Gaussian."""
        left = {
            latent: None
            for latent in waiting
            if latent.unbounded
            and latent.size <= conjugacy.MOST_JOINT
            and conjugacy.affine_forms(self._block(latent))
        }
        effects = [v for v in left if v.size > _FEW and self._block(v).shares is not None]
        # Arrays of effects are cheaper apart, unless they are such as slopes on the calendar year.
        terms = {latent: self.terms[latent] for latent in effects}
        if len(effects) < 2 or not conjugacy.are_collinear(self.graph, terms, _INSEPARABLE):
            left = {latent: None for latent in left if latent not in terms}
        while left:
            group = [left.popitem()[0]]
            for member in group:
                for term in self.terms[member]:
                    for other in self._among(term.leaves, left):
                        group.append(other)
                        del left[other]
            if 1 < len(group) <= 2 * _FEW and (update := self.joint(group)):
                yield update, group

    def _joint_moves(self, latents: dict[Latent, None]) -> Iterator[Update]:
        for child in latents:
            for name, block, lead in self._moves_with(child, latents):
                if update := block and self._along(name, block, lead):
                    yield update

    def _along(self, name: str, block: Block, lead: Latent) -> Update | None:
        update = self._exact(block, False) or self._metropolis(block, lead)
        return update and _merged(f"{name} ({update.name})", [update])

    def _moves_with(
        self, child: Latent, latents: dict[Latent, None]
    ) -> Iterator[tuple[str, Block | None, Latent]]:
        """Moves of an array of effects together with a smaller variable, which leads."""
        if child.size == 1 or child.prior not in self.terms[child]:  # Summing may absorb a prior.
            return
        g, nodes = self.graph, interweaving.location_and_scale(child)

        def smaller(found: Iterable[Node]) -> list[Latent]:
            reals = [v for v in self._among(found, latents) if not (v.integer or v.auxiliary)]
            return [latent for latent in reals if latent.size < child.size]

        for parent in (parents := smaller(leaves(*nodes))):
            terms = self._terms_of(parent, child)
            yield "Interweaving", interweaving.interwoven(g, parent, child, terms), parent
        for term in self.terms[child] if nodes else ():
            if term is child.prior:
                continue
            scales = smaller(leaves(interweaving.scaling(child, term)[1]))
            for scale in (scale for scale in scales if scale.size == 1):
                terms = self._terms_of(scale, child)
                yield "Interweaving", interweaving.rescaled(g, scale, child, term, terms), scale
            for fixed in smaller(term.leaves) if parents or scales else ():
                if fixed.unbounded and fixed not in parents:
                    terms = self._terms_of(fixed, child)
                    yield "Recentring", interweaving.exchange(g, fixed, child, term, terms), fixed
