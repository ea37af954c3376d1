"""A month's use of models, as one viewer may see it: everyone's for admins and auditors, and otherwise their own."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from apps.accounts.access import role_in
from apps.accounts.models import AUDIT_READERS, Organization
from apps.assistant import budgets, usage
from apps.assistant.models import PersonalBudget
from apps.assistant.usage import Sums
from apps.audit.actors import Actor


def _month(text: str) -> date:
    if found := re.fullmatch(r"([2-8]\d{3})-(0?[1-9]|1[0-2])", text):
        return date(int(found[1]), int(found[2]), 1)
    raise ValueError("must be a year and a month, such as 2026-03")


class UsageFilter(BaseModel):
    month: Annotated[date, BeforeValidator(_month)] = Field(default_factory=usage.this_month)


@dataclass(frozen=True)
class Report:
    month: date
    of_everyone: bool
    total: Sums
    # Every day of the month, in order.
    days: list[tuple[date, Sums]]
    # With their ids and addresses. These and the models come largest first.
    people: list[tuple[str, str, Sums]]
    models: list[tuple[str, Sums]]


def sees_everyone(actor: Actor, org: Organization) -> bool:
    return role_in(actor, org.id) in AUDIT_READERS


def report(org: Organization, month: date, *, actor: Actor) -> Report:
    of_everyone = sees_everyone(actor, org)
    rows = usage.in_month(month).filter(org=org, **({} if of_everyone else {"user": actor.user_id}))
    used = {day: sums for (day,), sums in usage.summed_by(rows, "day")}
    days = [month + timedelta(days=count) for count in range((usage.month_after(month) - month).days)]
    return Report(
        month,
        of_everyone,
        usage.total(rows),
        [(day, used.get(day, Sums())) for day in days],
        [(pk, email, sums) for (pk, email), sums in usage.summed_by(rows, "user", "user__email")],
        [(model, sums) for (model,), sums in usage.summed_by(rows, "model")],
    )


@dataclass(frozen=True)
class Budgets:
    total: int | None
    per_person: int | None
    # The members' own, by email address.
    people: dict[str, int]
    # Those that bind the viewer, with what has been spent of each this month.
    limits: list[budgets.Limit]


def budgets_of(org: Organization, *, actor: Actor) -> Budgets:
    budget, own = budgets.budget_of(org.id), PersonalBudget.objects.filter(member__org=org)
    if not sees_everyone(actor, org):
        own = own.filter(member__user=actor.user_id)
    people = dict(own.order_by("member__user__email").values_list("member__user__email", "tokens"))
    return Budgets(budget.total, budget.per_person, people, budgets.limits_on(org.id, actor.user_id or ""))
