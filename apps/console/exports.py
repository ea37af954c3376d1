"""The audit log as a file, made a piece at a time. Between pieces nothing is held but a position."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from django.db.models import QuerySet
from django.utils.text import slugify
from django.utils.timezone import now
from pydantic import BeforeValidator

from apps.accounts.access import access_audit, signed_in
from apps.accounts.models import Organization, User
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.audit.models import Chain, Event
from apps.console.events import EventFilter, search
from apps.core import limits
from apps.core.errors import Missing
from apps.core.text import visible
from apps.devices.models import Device
from edge_agent.protocol.base import canonical, lowered

BATCH = 500
EXPORTS_PER_MINUTE = 10
CONTENT_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/x-ndjson"}
COLUMNS = (
    *("sequence", "at", "kind", "actor_kind", "actor_label", "user_email", "target_label", "device_name", "surface"),
    *("details", "id", "org_id", "actor_id", "user_id", "target_id", "device_id", "previous", "hash"),
)
# Where a spreadsheet might begin a formula. Many split at semicolons, and pay no heed to quotes when they do.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\n]))(?=[\s\"]*[-+=@\uff0d\uff0b\uff1d\uff20])")


class ExportRequest(EventFilter):
    format: Annotated[Literal["csv", "jsonl"], BeforeValidator(lowered)]


@dataclass(frozen=True)
class Export:
    name: str
    content_type: str
    count: int
    pieces: Iterator[bytes]


def begin(org: Organization, wanted: ExportRequest, *, actor: Actor, sign_in: str | None) -> Export:
    """Of the events that there are now, oldest first. A person's export lasts no longer than their `sign_in`."""
    rows = search(actor, org.id, wanted)
    limits.spend("exports", actor.id, per_minute=EXPORTS_PER_MINUTE)
    through = Chain.objects.get(pk=org.id).length
    rows = rows.filter(sequence__lte=through)
    count = rows.count()
    with trail.changing(org.id):
        filters = {f"filter_{name}": value for name, value in wanted.as_details().items()}
        trail.record(
            Kind.AUDIT_EXPORTED, actor=actor, target=org, format=wanted.format, events=count, through=through, **filters
        )

    def pieces() -> Iterator[bytes]:
        if wanted.format == "csv":
            yield "\ufeff".encode() + _csv([COLUMNS])  # Without the mark, Excel doesn't take it for UTF-8.
        for events in _batches(rows, count):
            if actor.is_person and not signed_in(sign_in or ""):
                raise Missing
            access_audit(actor, org.id)
            yield _as_csv(org.id, events) if wanted.format == "csv" else _as_json_lines(events)

    name = "-".join(filter(None, ("audit", slugify(org.name)[:60], f"{now():%Y%m%dT%H%M%SZ}")))
    return Export(f"{name}.{wanted.format}", CONTENT_TYPES[wanted.format], count, pieces())


def _batches(rows: QuerySet[Event], count: int) -> Iterator[list[Event]]:
    position = 0
    while events := list(rows.filter(sequence__gt=position).order_by("sequence")[:BATCH]):
        position, count = events[-1].sequence, count - len(events)
        yield events
    if count:  # A group that it filters by has changed meanwhile, so the file is not the one that was announced.
        raise Missing


def _as_json_lines(events: list[Event]) -> bytes:
    return b"".join(canonical(event.as_hashed() | {"hash": event.hash}) + b"\n" for event in events)


def _as_csv(org_id: str, events: list[Event]) -> bytes:
    emails = dict(User.objects.filter(pk__in={event.user_id for event in events}).values_list("pk", "email"))
    devices = Device.objects.filter(pk__in={event.device_id for event in events}).values_list("pk", "org", "name")
    names = {pk: name for pk, org, name in devices if org == org_id}
    lines = []
    for event in events:
        cells = event.as_hashed() | {
            "user_email": emails.get(event.user_id, ""),
            "device_name": names.get(event.device_id, ""),
            "details": json.dumps(event.details, sort_keys=True, ensure_ascii=False),
            "hash": event.hash,
        }
        lines.append(tuple(inert(str(cells[column])) for column in COLUMNS))
    return _csv(lines)


def inert(text: str) -> str:
    """As a cell that a spreadsheet shows and never computes."""
    return _FORMULA.sub("'", text if text.isascii() and text.isprintable() else visible(text))


def _csv(lines: list[tuple[str, ...]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(lines)
    return text.getvalue().encode()
