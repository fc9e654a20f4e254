"""What the chains will hold, and what will move it. It is plain data: nothing here can be run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

from hastings.graph import Node
from hastings.model.analysis.conditional import Conditional, Write
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution
from hastings.model.variables import Latent


@dataclass(frozen=True, eq=False)
class Draw:
    """The state takes these values, which are functions of it and of fresh random numbers."""

    writes: Sequence[Write]


@dataclass(frozen=True, eq=False)
class Walk:
    """Metropolis steps on independent elements, each with its own tuned scale."""

    conditional: Conditional
    integer: bool

    @property
    def writes(self) -> Sequence[Write]:
        return self.conditional.writes


@dataclass(frozen=True, eq=False)
class General:
    """The default kernel, on the whole log density."""

    latents: Sequence[Latent]

    @property
    def writes(self) -> Sequence[Write]:
        return [Write(latent, latent.state) for latent in self.latents]


Step = Draw | Walk | General


@dataclass(frozen=True)
class Update:
    """One line of a plan. Each of its steps leaves the posterior as it is."""

    name: str
    steps: Sequence[Step]

    @property
    def writes(self) -> list[Write]:
        return [write for step in self.steps for write in step.writes]

    @cached_property
    def latents(self) -> list[Latent]:
        return list(dict.fromkeys(write.latent for write in self.writes))

    @classmethod
    def joining(cls, name: str, updates: Iterable["Update"]) -> Self:
        return cls(name, [step for update in updates for step in update.steps])


class Restatement(Protocol):
    """The way back from a new state to the one before it."""

    def __call__(self, g: ModelGraph, nodes: list[Node]) -> list[Node]:
        """Nodes of the old state as nodes of the new. To the last it adds the old log density less
        the new."""


class ChangeOfVariables(NamedTuple):
    """The new log density is the greater by `excess`."""

    rewrite: Substitution
    excess: Node

    def __call__(self, g: ModelGraph, nodes: list[Node]) -> list[Node]:
        *values, correction = map(self.rewrite, nodes)
        return [*values, g("subtract", correction, self.excess)]


class Claims(NamedTuple):
    """What the user's own kernels need of the model's variables."""

    moved: frozenset[Latent] = frozenset()
    """They move all of these, which need no update."""
    named: frozenset[Latent] = frozenset()
    """These stay in the state, each under its own name."""
    needed: frozenset[Latent] = frozenset()
    """These stay in the state in some form."""
    seen: frozenset[Latent] = frozenset()
    """These keep their scale too."""


@dataclass(frozen=True, eq=False)
class Plan:
    model: FactorGraph
    members: Mapping[Latent, list[Latent]]
    """For each variable of the state, the user's own that it stands for."""
    claims: Claims
    restatements: Sequence[Restatement] = ()
    """In the order in which they were made."""
    notes: Sequence[tuple[str, str]] = ()
    """What was done, and to which variable, for the user to read."""
    updates: Sequence[Update] = ()
    """Between them they move each free variable once."""
    joint_moves: Sequence[Update] = ()
    """Further updates, which only help the mixing."""
    complete: bool = False
    """No further rule is tried."""

    @classmethod
    def of(cls, model: FactorGraph, claims: Claims) -> Self:
        return cls(model, {latent: [latent] for latent in model.latents}, claims)

    @cached_property
    def free(self) -> dict[Latent, None]:
        """The variables that the rules may move, as an ordered set."""
        return dict.fromkeys(self.outside(self.claims.moved))

    @cached_property
    def update_of(self) -> dict[Latent, Update]:
        return {latent: update for update in self.updates for latent in update.latents}

    @cached_property
    def waiting(self) -> list[Latent]:
        return [latent for latent in self.free if latent not in self.update_of]

    def outside(self, claimed: frozenset[Latent]) -> list[Latent]:
        return [latent for latent, own in self.members.items() if claimed.isdisjoint(own)]

    def with_updates(self, updates: Iterable[Update | None]) -> Self:
        return replace(self, updates=[*self.updates, *filter(None, updates)])

    def with_joint_moves(self, moves: Iterable[Update | None]) -> Self:
        return replace(self, joint_moves=[*self.joint_moves, *filter(None, moves)])

    def restated(
        self,
        model: FactorGraph,
        members: Mapping[Latent, list[Latent]],
        restatements: Sequence[Restatement],
        notes: Iterable[tuple[str, str]] = (),
    ) -> Self:
        assert not self.updates, "Updates are for the state as it was."
        return replace(
            self,
            model=model,
            members=members,
            restatements=[*self.restatements, *restatements],
            notes=[*self.notes, *notes],
        )


Rule = Callable[[Plan], Plan]
