"""The model as a function of a few numbers, with all else held fixed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings.graph import Node
from hastings.graph.dispatch import lift
from hastings.model.analysis.dependence import Dependence, Entangled, Owners
from hastings.model.distributions.links import IDENTITY, Link
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, restricted
from hastings.model.variables import Latent, Term

FEW = 12  # Elements of a variable that is not an array of effects.
MOST_COLOURS = 32


@dataclass(frozen=True)
class Write:
    """These elements of a variable's state take the value of `node`, on the scale of `link`."""

    latent: Latent
    node: Node
    elements: Indices | slice = field(default_factory=lambda: slice(None))
    link: Link = IDENTITY

    def unless_on_a_bound(self, g: ModelGraph) -> "Write":
        """NaN, which is not taken, where rounding has put a real on a bound or past it."""
        latent = self.latent
        if latent.integer or latent.unbounded or latent.auxiliary:
            return self
        landed = g.array(g.rounded(self.node))
        inside = (landed > latent.low[self.elements]) & (landed < latent.high[self.elements])
        return replace(self, node=g("where", inside.node, self.node, np.nan))


@dataclass
class Conditional:
    """`free` stands for the numbers to be updated, whose values are now `present`.

    Their log density is the sum of the `terms`, as `view` rewrites them, and `writes` says which
    state they give. They may be a variable, some of it, several, or a move that changes several.
    """

    graph: ModelGraph
    free: Node
    present: Node
    terms: Sequence[Term]
    writes: list[Write]
    low: Floats
    high: Floats
    view: Callable[[Node], Node] = lambda node: node

    @classmethod
    def of(cls, g: ModelGraph, latents: Sequence[Latent], terms: Sequence[Term]) -> "Conditional":
        present = g.concatenate([latent.state for latent in latents])
        if len(latents) == 1:
            (only,) = latents
            return cls(g, present, present, terms, [Write(only, present)], only.low, only.high)
        free = g.leaf(present.size)
        writes = [
            Write(latent, g.slice(free, start, latent.size))
            for latent, start in zip(latents, g.offsets(present), strict=False)
        ]
        low, high = np.concatenate([(latent.low, latent.high) for latent in latents], axis=1)
        view = Substitution(g, {write.latent.state: write.node for write in writes})
        return cls(g, free, present, terms, writes, low, high, view)

    @classmethod
    def of_values(cls, g: ModelGraph, latent: Latent, terms: Sequence[Term]) -> "Conditional":
        """The values of a variable whose state is something else."""
        terms = [term for term in terms if not term.jacobian]
        if latent.auxiliary:
            value = latent.value
            return cls(g, value, value, terms, [Write(latent, value)], latent.low, latent.high)
        assert latent.natural
        free, low, high = latent.natural.state, latent.natural.low, latent.natural.high
        writes = [Write(latent, free, link=latent.distribution._link)]
        view = Substitution(g, {latent.value: free})
        return cls(g, free, latent.value, terms, writes, low, high, view)

    def part(self, elements: Indices) -> "Conditional":
        g, free = self.graph, self.graph.leaf(len(elements))
        inner = self.at(g.spliced(self.present, elements, free))
        writes = [
            replace(w, node=free, elements=np.arange(w.latent.size)[w.elements][elements])
            if w.node is self.free
            else replace(w, node=inner(w.node))
            for w in self.writes
        ]
        present, low, high = (
            g.gather(self.present, elements),
            self.low[elements],
            self.high[elements],
        )
        return Conditional(
            g, free, present, self.terms, writes, low, high, lambda n: inner(self.view(n))
        )

    def colours(self, integer: bool) -> Iterator["Conditional"]:
        """Parts whose elements are independent. A few reals are better moved together, unless only
        factors join them, as an ordering does."""
        stated = replace(self, terms=[term for term in self.terms if term.distribution])
        apart = integer or (self.size <= FEW and len(stated.touched) > 1 and stated.shares)
        most = MOST_COLOURS if apart else min(MOST_COLOURS, self.size // 4)
        return map(self.part, self.dependence.colours(self.nodes(), most) or ())

    @property
    def size(self) -> int:
        return self.free.size

    @cached_property
    def dependence(self) -> Dependence:
        return Dependence(self.graph, self.free)

    @cached_property
    def touched(self) -> list[Term]:
        return [term for term in self.terms if self.dependence(self.view(term.node))]

    def spans(self, low: float, high: float) -> bool:
        return bool((self.low == low).all() and (self.high == high).all())

    def at(self, value: Any) -> Substitution:
        """Puts a node or a number in place of the free one."""
        node = value if isinstance(value, Node) else self.graph.scalar(float(value))
        return Substitution(self.graph, {self.free: self.graph.expand(node, self.size)})

    def written(self, value: Node) -> list[Write]:
        g, put = self.graph, self.at(value)
        return [
            Write(w.latent, lift(g, w.link.forward(g.array(put(w.node)))).node, w.elements)
            for w in self.writes
        ]

    def share(self, node: Node, exact: bool = False) -> "Share":
        return Share(self.graph, self.size, self.dependence.owners(node, exact))

    @cached_property
    def shares(self) -> "list[tuple[Share, Node]] | None":
        """Each term's share and the elements in it, if the free elements are independent."""
        try:
            pairs = [(self.share(node), node) for node in self.nodes()]
        except Entangled:
            return None
        return [(share, share.pick(node)) for share, node in pairs]

    def nodes(self) -> list[Node]:
        return [self.view(term.node) for term in self.touched]

    def heights(self, value: Any) -> Node:
        """The log density of each element by itself, at this value."""
        assert self.shares is not None
        put = self.at(value)
        g, parts = self.graph, []
        for share, node in self.shares:
            parts += _addends(g, share.collect(put(node)))
        # Scalars are added first, so that they cost one pass between them.
        return self.total(sorted(parts, key=lambda part: part.size))

    def total(self, nodes: Iterable[Node]) -> Node:
        return self.graph.expand(self.graph.total(nodes), self.size)


def _addends(g: ModelGraph, node: Node, depth: int = 4) -> list[Node]:
    if node.size == 1 or depth == 0 or node.op not in ("add", "subtract"):
        return [g.repeated(node) or node]
    first, last = node.args
    if node.op == "subtract" and last.size > 1:
        return [node]
    last = g("negative", last) if node.op == "subtract" else last
    return _addends(g, first, depth - 1) + _addends(g, last, depth - 1)


class Share:
    """The elements of a node that depend on free ones, each on just one."""

    def __init__(self, graph: ModelGraph, size: int, owners: Owners) -> None:
        self.graph, self.size, self.owners = graph, size, owners
        self.rows = self.others = None
        if not isinstance(owners, Node) and owners.min() < 0:
            self.rows, self.others = np.flatnonzero(owners >= 0), np.flatnonzero(owners < 0)
            self.owners = owners[self.rows]

    def pick(self, node: Node) -> Node:
        return node if self.rows is None else restricted(self.graph, node, self.rows)

    def collect(self, picked: Node, weights: Node | None = None) -> Node:
        """For each free element, the weighted sum of its own."""
        g, owners = self.graph, self.owners
        if not owners.size:
            return g.scalar(0.0)
        if weights is not None:
            for factor, rest in (weights, picked), (picked, weights):
                if factor.size > 1 and (common := g.repeated(factor)):
                    return g("multiply", common, self.collect(rest))
            picked = g("multiply", weights, picked)
        if isinstance(owners, Node):
            picked = g("where", g("less", owners, 0.0), 0.0, picked)
        if self.size == 1:
            return g.sum(picked)
        if isinstance(owners, Node):
            return g.node("put", (picked, owners), self.size, self.size)
        if np.array_equal(owners, np.arange(self.size)):
            return picked
        if picked.op == "copy":
            return g("multiply", picked.args[0], g.constant(np.bincount(owners, None, self.size)))
        return g.scatter(picked, owners, self.size)
