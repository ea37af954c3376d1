"""Monthly limits on tokens: the instance's quota, the organization's budget and each person's."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from django.db.models import Q, Sum
from django.utils.translation import gettext as _
from pydantic import BeforeValidator, Field

from apps.accounts import quotas
from apps.accounts.access import require_admin_in_person
from apps.accounts.models import Membership, Organization
from apps.assistant import usage
from apps.assistant.models import Budget, PersonalBudget
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.core import live
from apps.core.errors import Conflict, Invalid
from edge_agent.protocol.base import Strict

MAX_TOKENS = 10**15
_GROUPED = re.compile(r"\d{1,3}([, _]\d{3})+")
_SHORT = re.compile(r"(\d{1,12})(?:\.(\d{1,3}))? ?([kmb])")
_ZEROS = {"k": 3, "m": 6, "b": 9}


def _as_typed(given: object) -> object:
    """`2,500,000` and `2.5M` are numbers too."""
    if isinstance(given, bool):
        raise ValueError("must be a number of tokens")
    if not isinstance(given, str):
        return given
    text = given.strip().lower()
    if short := _SHORT.fullmatch(text):
        return short[1] + (short[2] or "").ljust(_ZEROS[short[3]], "0")
    if _GROUPED.fullmatch(text) or text.isdecimal():
        return re.sub(r"\D", "", text)
    raise ValueError("must be a number of tokens, such as 2,000,000 or 2M")


Tokens = Annotated[int, Field(ge=0, le=MAX_TOKENS), BeforeValidator(_as_typed)]


class BudgetChange(Strict):
    """What is left out stays as it is, and null lifts a limit."""

    total: Tokens | None = Field(None, description="For the whole organization.")
    per_person: Tokens | None = Field(None, description="For each member who has no budget of their own.")
    people: dict[str, Tokens | None] = Field({}, max_length=500, description="By a member's email address or user id.")


@dataclass(frozen=True)
class Limit:
    of: Literal["instance", "organization", "person"]
    tokens: int
    spent: int

    @property
    def is_used_up(self) -> bool:
        return self.spent >= self.tokens

    @property
    def explanation(self) -> str:
        sentence = {
            "instance": _(
                "The organization has used its quota of %(tokens)s tokens for this month. "
                "It starts again on %(day)s, or the instance's operator can raise it."
            ),
            "organization": _(
                "The organization has used its budget of %(tokens)s tokens for this month. "
                "It starts again on %(day)s, or an admin can raise it under Usage."
            ),
            "person": _(
                "You have used your budget of %(tokens)s tokens for this month. "
                "It starts again on %(day)s, or an admin can raise it under Usage."
            ),
        }[self.of]
        return sentence % {"tokens": f"{self.tokens:,}", "day": usage.month_after(usage.this_month()).isoformat()}


def budget_of(org_id: str) -> Budget:
    return Budget.objects.filter(pk=org_id).first() or Budget(org_id=org_id)


def limits_on(org_id: str, user_id: str) -> list[Limit]:
    """Those that are set. The one that is hardest to get raised comes first."""
    budget = budget_of(org_id)
    own = PersonalBudget.objects.filter(member__org=org_id, member__user=user_id).first()
    month = usage.in_month(usage.this_month()).filter(org=org_id)
    spent = month.aggregate(everyone=Sum(usage.CHARGED), own=Sum(usage.CHARGED, filter=Q(user=user_id)))
    limits: list[tuple[Literal["instance", "organization", "person"], int | None, int | None]] = [
        ("instance", quotas.limit_of(org_id, quotas.Quota.MODEL_TOKENS), spent["everyone"]),
        ("organization", budget.total, spent["everyone"]),
        ("person", own.tokens if own else budget.per_person, spent["own"]),
    ]
    return [Limit(of, tokens, int(used or 0)) for of, tokens, used in limits if tokens is not None]


def used_up(org_id: str, user_id: str) -> Limit | None:
    return next((limit for limit in limits_on(org_id, user_id) if limit.is_used_up), None)


def require_tokens(org_id: str, user_id: str) -> None:
    if limit := used_up(org_id, user_id):
        raise Conflict(limit.explanation, code="monthly_budget")


def change_budgets(org: Organization, given: BudgetChange, *, actor: Actor) -> None:
    require_admin_in_person(actor, org.id, "change token budgets")
    with trail.changing(org.id):
        budget = budget_of(org.id)
        for name in sorted(given.model_fields_set - {"people"}):
            if (tokens := getattr(given, name)) != getattr(budget, name):
                setattr(budget, name, tokens)
                budget.save()
                trail.record(Kind.BUDGET_CHANGED, actor=actor, target=org, budget=name, tokens=tokens)
        members = list(org.memberships.select_related("user")) if given.people else []
        known = {name: member for member in members for name in (member.user_id, member.user.email)}
        for name, tokens in given.people.items():
            member = known.get(name.strip()) or known.get(name.strip().lower())
            if member is None:
                raise Invalid.of({name: ["is not a member of this organization"]}, under="people")
            _set_personal(org, member, tokens, actor)
        live.changed(f"{org.id}.usage")


def _set_personal(org: Organization, member: Membership, tokens: int | None, actor: Actor) -> None:
    own = PersonalBudget.objects.filter(member=member)
    if tokens == own.values_list("tokens", flat=True).first():
        return
    own.delete()
    if tokens is not None:
        PersonalBudget.objects.create(member=member, tokens=tokens)
    trail.record(Kind.BUDGET_CHANGED, actor=actor, target=org, budget="person", email=member.user.email, tokens=tokens)
