"""Metropolis updates, for the variables whose elements are independent given the others."""

from hastings.model.analysis.conditional import Conditional
from hastings.model.planning import exact
from hastings.model.planning.general import better_together
from hastings.model.planning.plan import Plan, Update, Walk
from hastings.model.variables import Latent


def independent_elements(plan: Plan) -> Plan:
    together = better_together(plan.model, [v for v in plan.waiting if not v.integer])
    alone = (latent for latent in plan.waiting if latent not in together)
    return plan.with_updates(_walks(plan.model.conditional(v), v) for v in alone)


def along(name: str, move: Conditional, lead: Latent) -> Update | None:
    """The best update of the free numbers of a joint move."""
    update = exact.of(move, False) or _walks(move, lead)
    return Update(f"{name} ({update.name})", update.steps) if update else None


def _walks(conditional: Conditional, latent: Latent) -> Update | None:
    one_of_few = latent.integer and conditional.size == 1 and conditional.high < float("inf")
    if latent.auxiliary or one_of_few:
        return None
    independent = conditional.shares is not None
    parts = [conditional] if independent else list(conditional.colours(latent.integer))
    if not parts or any(part.shares is None for part in parts):
        return None
    steps = [Walk(part, latent.integer) for part in parts]
    return Update("Metropolis", steps * (1 + latent.integer))
