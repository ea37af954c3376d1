"""What was begun through a connection and has no ending in the audit log."""

from typing import Any

from apps.audit.kinds import Kind
from apps.audit.models import Event
from apps.connections.models import Connection


def unfinished(connection: Connection) -> list[dict[str, Any]]:
    """The details of each such `started` event."""
    if not connection.notes:
        return []
    events = Event.objects.filter(org_id=connection.org_id, target_id=connection.id, kind=Kind.CONNECTION_USED)
    begun: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for details in events.order_by("sequence").values_list("details", flat=True):
        alike = begun.setdefault((details["what"], details.get("path", "")), [])
        if details["outcome"] == "started":
            alike.append(details)
        elif alike and details["outcome"] != "refused":
            alike.pop()
    return [details for alike in begun.values() for details in alike if "path" in details]
