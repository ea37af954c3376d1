"""How long an organization keeps what has ended, and deleting what is older."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any

from django.db import IntegrityError
from django.db.models import Q, QuerySet
from django.utils.timezone import now
from pydantic import BeforeValidator, Field

from apps.accounts.access import require_admin, require_admin_in_person
from apps.accounts.models import Organization
from apps.actions.models import Action
from apps.assistant.models import Conversation, Turn
from apps.audit import trail
from apps.audit.actors import SYSTEM, Actor
from apps.audit.kinds import Kind
from apps.connections.models import Connection
from apps.console import expiry
from apps.console.models import Retention
from apps.core import live
from apps.fleet.models import FleetRun
from apps.grants.models import Grant, PermissionRequest
from apps.runs.models import Run
from apps.schedules.models import Task
from edge_agent.protocol.base import Strict

log = logging.getLogger(__name__)

MAX_DAYS = 36_500
# In one pass, of each sort.
MAX_TRANSACTIONS = 50


def _no_flag(given: object) -> object:
    if isinstance(given, bool):  # Or `true`, meant as "keep", would be taken for one day.
        raise ValueError("must be a number of days")
    return given


Days = Annotated[int, Field(ge=1, le=MAX_DAYS), BeforeValidator(_no_flag)]


class RetentionChange(Strict):
    """What is left out stays as it is, and null keeps for good."""

    conversations_days: Days | None = None
    actions_days: Days | None = None
    runs_days: Days | None = Field(None, description="For the runs of tasks, and for fleet runs.")
    connections_days: Days | None = None


@dataclass(frozen=True)
class _Sort:
    """Of the units that go whole."""

    expired: Callable[[str, datetime], QuerySet[Any]]
    setting: str
    oldest_first: str
    # Few enough that the organization's lock is soon free again.
    per_transaction: int


_SORTS = (
    _Sort(expiry.conversations, "conversations_days", "updated_at", 10),
    _Sort(expiry.conversations_of_runs, "runs_days", "updated_at", 10),
    _Sort(expiry.runs, "runs_days", "requested_at", 20),
    _Sort(expiry.fleet_runs, "runs_days", "created_at", 1),
    _Sort(expiry.actions, "actions_days", "created_at", 100),
    _Sort(expiry.connections, "connections_days", "ended_at", 100),
)
COUNTED = {
    "conversations": Conversation,
    "runs": Run,
    "fleet_runs": FleetRun,
    "actions": Action,
    "connections": Connection,
}


def retention_of(org_id: str) -> Retention:
    return Retention.objects.filter(pk=org_id).first() or Retention(org_id=org_id)


def access_retention(org: Organization, *, actor: Actor) -> Retention:
    require_admin(actor, org.id, "see how long records are kept")
    return retention_of(org.id)


def _with(retention: Retention, given: RetentionChange) -> Retention:
    for name in given.model_fields_set:
        setattr(retention, name, getattr(given, name))
    return retention


def change_retention(org: Organization, given: RetentionChange, *, actor: Actor) -> Retention:
    require_admin_in_person(actor, org.id, "change how long records are kept")
    with trail.changing(org.id):
        former, retention = retention_of(org.id), _with(retention_of(org.id), given)
        days = {name: getattr(retention, name) for name in RetentionChange.model_fields}
        if any(getattr(former, name) != value for name, value in days.items()):
            retention.save()
            trail.record(Kind.RETENTION_CHANGED, actor=actor, target=org, **days)
    return retention


def _expired(sort: _Sort, retention: Retention) -> QuerySet[Any] | None:
    days = getattr(retention, sort.setting)
    return None if days is None else sort.expired(retention.org_id, now() - timedelta(days=days))


def _with_parts(units: QuerySet[Any]) -> dict[str, QuerySet[Any]]:
    """The units and what goes with them, by the names of COUNTED. Those that can have nothing are left out."""
    found = {name: units for name, model in COUNTED.items() if model is units.model}
    if "conversations" in found:
        found["runs"] = Run.objects.filter(conversation__in=units.values("pk"))
        # Those of its runs are all in it.
        found["actions"] = Action.objects.filter(conversation_id__in=units.values("pk"))
    elif "runs" in found:
        fleets = found["fleet_runs"] = FleetRun.objects.filter(run_id__in=units.values("pk"))
        of_them = Q(run_id__in=units.values("pk")) | Q(fleet_run_id__in=fleets.values("pk"))
        found["actions"] = Action.objects.filter(of_them)
    elif "fleet_runs" in found:
        found["actions"] = Action.objects.filter(fleet_run_id__in=units.values("pk"))
    return found


def preview(org: Organization, given: RetentionChange, *, actor: Actor) -> dict[str, int]:
    """How many of each would go if these were the settings now."""
    retention, counts = _with(access_retention(org, actor=actor), given), dict.fromkeys(COUNTED, 0)
    for sort in _SORTS:
        if (units := _expired(sort, retention)) is not None:
            for name, rows in _with_parts(units).items():
                counts[name] += rows.count()
    return counts


def apply(org_id: str) -> None:
    """One bounded pass. What is left waits for the next."""
    for sort in _SORTS:
        if (units := _expired(sort, retention_of(org_id))) is None:
            continue
        size = sort.per_transaction
        ids = list(units.order_by(sort.oldest_first).values_list("pk", flat=True)[: size * MAX_TRANSACTIONS])
        for start in range(0, len(ids), size):
            _delete_what_can_go(org_id, sort, ids[start : start + size])


def _delete_what_can_go(org_id: str, sort: _Sort, ids: list[str]) -> None:
    """A damaged record, which something else still points to, doesn't hold up the others."""
    try:
        _delete(org_id, sort, ids)
    except IntegrityError:
        if len(ids) == 1:
            log.warning("Retention could not delete %s, because another record depends on it.", ids[0])
            return
        for pk in ids:
            _delete_what_can_go(org_id, sort, [pk])


def _delete(org_id: str, sort: _Sort, ids: list[str]) -> None:
    with trail.changing(org_id):
        # Asked again under the lock: the setting may have changed, and a record may have come back into use.
        if (units := _expired(sort, retention_of(org_id))) is None:
            return
        if not (ids := list(units.filter(pk__in=ids).values_list("pk", flat=True))):
            return
        parts = _with_parts(units.model.objects.filter(pk__in=ids))
        counts = Counter({name: rows.count() for name, rows in parts.items()})
        holders = [
            pk
            for name in ("conversations", "runs", "fleet_runs")
            if name in parts
            for pk in parts[name].values_list("pk", flat=True)
        ]
        talks = ids if "conversations" in parts else []

        # In an order that leaves nothing pointing at what is gone.
        Turn.objects.filter(conversation__in=talks).only("pk").delete()
        Task.objects.filter(conversation__in=talks, state=Task.State.DELETED).update(conversation=None)
        if "actions" in parts:
            parts.pop("actions").only("pk").delete()
        Grant.objects.filter(holder_id__in=holders).delete()
        PermissionRequest.objects.filter(conversation_id__in=talks).delete()
        for name in ("fleet_runs", "runs", "conversations", "connections"):
            if name in parts:
                parts[name].only("pk").delete()

        org = Organization.objects.get(pk=org_id)
        trail.record(Kind.RETENTION_APPLIED, actor=SYSTEM, target=org, **+counts)
        live.changed(*(f"{org_id}.{facet}" for facet in ("actions", "tasks", "grants", "fleet")))
