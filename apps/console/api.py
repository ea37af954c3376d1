from collections.abc import Callable
from datetime import date, datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.access import access_org
from apps.assistant import budgets
from apps.console import reports, retention
from apps.console.attention import Decision, Section, attention
from apps.devices.models import Device
from apps.portal.api import ApiView, Reply, endpoint, respond

Item = TypeVar("Item")


class Waiting(Reply):
    id: str
    title: str
    device: str | None
    since: datetime
    can_decide: bool = Field(description="Whether the caller can. A token never can.")
    deciders: list[str] = Field(description="Email addresses. For a fleet run, those of its devices' owners.")


class Troubled(Reply):
    id: str
    name: str
    reason: str
    since: datetime | None


class Some(Reply, Generic[Item]):
    count: int
    first: list[Item]


class SomeWaiting(Some[Waiting]):
    pass


class SomeTroubled(Some[Troubled]):
    pass


class OverviewReply(Reply):
    all_clear: bool
    approvals: SomeWaiting
    permission_requests: SomeWaiting
    fleet_runs: SomeWaiting
    unknown_outcomes: SomeWaiting
    paused_tasks: SomeTroubled
    suggested_templates: SomeTroubled
    held_devices: SomeTroubled
    offline_devices: SomeTroubled
    devices: int
    budget_used_up: bool


def _waiting(section: Section[Decision[Any]]) -> SomeWaiting:
    first = [
        Waiting(
            id=each.about.id,
            title=each.about.audit_label,
            device=getattr(each.about, "device_id", None),
            since=getattr(each.about, "ended_at", None) or each.about.created_at,
            can_decide=each.can_decide,
            deciders=each.deciders,
        )
        for each in section.items
    ]
    return SomeWaiting(count=section.count, first=first)


def _troubled(section: Section[Item], why: Callable[[Item], tuple[str, datetime | None]]) -> SomeTroubled:
    rows: list[Any] = section.items
    first = [Troubled(id=row.id, name=row.name, reason=why(row)[0], since=why(row)[1]) for row in rows]
    return SomeTroubled(count=section.count, first=first)


def _why_held(device: Device) -> tuple[str, datetime | None]:
    if device.cloned_at:
        return "cloned", device.cloned_at
    return ("panic", device.panic_at) if device.panic_at else ("orphaned", None)


class Overview(ApiView):
    @endpoint("Show what needs a person", reply=OverviewReply)
    def get(self, request: Request, org_id: str) -> Response:
        found = attention(self.actor, access_org(self.actor, org_id).id)
        reply = OverviewReply(
            all_clear=found.is_clear,
            approvals=_waiting(found.approvals),
            permission_requests=_waiting(found.permission_requests),
            fleet_runs=_waiting(found.fleet_runs),
            unknown_outcomes=_waiting(found.unknown_outcomes),
            paused_tasks=_troubled(found.paused_tasks, lambda task: (task.reason, None)),
            suggested_templates=_troubled(found.suggested_templates, lambda row: ("suggested", row.created_at)),
            held_devices=_troubled(found.held_devices, _why_held),
            offline_devices=_troubled(found.offline_devices, lambda device: ("offline", device.last_seen_at)),
            devices=found.devices,
            budget_used_up=found.spent_budget is not None,
        )
        return respond(reply)


class TokenSums(Reply):
    """A kind is null where no call reported it, and a lower bound where only some did."""

    calls: int
    fresh_input: int | None
    cache_read: int | None
    cache_write: int | None
    output: int | None
    calls_without_input: int
    calls_without_output: int
    estimated: int = Field(description="What budgets were charged for counts that are missing.")
    charged: int = Field(description="All that budgets were charged.")


class UsageOfDay(Reply):
    day: date
    tokens: TokenSums


class UsageOfPerson(Reply):
    user: str
    email: str
    tokens: TokenSums


class UsageOfModel(Reply):
    model: str
    tokens: TokenSums


class UsageReply(Reply):
    month: str
    of_everyone: bool = Field(description="Otherwise it is the caller's own.")
    tokens: TokenSums
    days: list[UsageOfDay]
    people: list[UsageOfPerson]
    models: list[UsageOfModel]


class Usage(ApiView):
    @endpoint("Show a month's token usage", query=reports.UsageFilter, reply=UsageReply)
    def get(self, request: Request, org_id: str) -> Response:
        org, sums = access_org(self.actor, org_id), TokenSums.model_validate
        found = reports.report(org, self.query(reports.UsageFilter).month, actor=self.actor)
        reply = UsageReply(
            month=f"{found.month:%Y-%m}",
            of_everyone=found.of_everyone,
            tokens=sums(found.total),
            days=[UsageOfDay(day=day, tokens=sums(used)) for day, used in found.days if used.calls],
            people=[UsageOfPerson(user=pk, email=email, tokens=sums(used)) for pk, email, used in found.people],
            models=[UsageOfModel(model=model, tokens=sums(used)) for model, used in found.models],
        )
        return respond(reply)


class TokenLimit(Reply):
    of: Literal["instance", "organization", "person"]
    tokens: int
    spent: int


class BudgetsReply(Reply):
    total: int | None
    per_person: int | None
    people: dict[str, int] = Field(description="Members' own budgets, by email address.")
    limits: list[TokenLimit] = Field(description="Those that bind the caller this month.")


class Budgets(ApiView):
    @endpoint("Show the token budgets", reply=BudgetsReply)
    def get(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        return respond(BudgetsReply.model_validate(reports.budgets_of(org, actor=self.actor)))

    @endpoint("Change the token budgets", body=budgets.BudgetChange, reply=BudgetsReply)
    def patch(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        budgets.change_budgets(org, self.body(budgets.BudgetChange), actor=self.actor)
        return self.get(request, org_id)


class RetentionReply(Reply):
    conversations_days: int | None
    actions_days: int | None
    runs_days: int | None
    connections_days: int | None


class RetentionSettings(ApiView):
    @endpoint("Show how long records are kept", reply=RetentionReply)
    def get(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        return respond(RetentionReply.model_validate(retention.access_retention(org, actor=self.actor)))

    @endpoint("Change how long records are kept", body=retention.RetentionChange, reply=RetentionReply)
    def patch(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        changed = retention.change_retention(org, self.body(retention.RetentionChange), actor=self.actor)
        return respond(RetentionReply.model_validate(changed))


class WouldDelete(Reply):
    conversations: int
    runs: int
    fleet_runs: int
    actions: int = Field(description="With those of the conversations and runs.")
    connections: int


class RetentionPreview(ApiView):
    @endpoint("Count what retention would delete", query=retention.RetentionChange, reply=WouldDelete)
    def get(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        retention.access_retention(org, actor=self.actor)
        return respond(WouldDelete(**retention.preview(org, self.query(retention.RetentionChange), actor=self.actor)))
