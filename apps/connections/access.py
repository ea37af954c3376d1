"""A connection is seen by whoever sees its device, and used only from the sign-in that asked for it."""

from django.db.models import QuerySet

from apps.audit.actors import Actor
from apps.connections.models import Connection
from apps.core.errors import find
from apps.devices.access import Right, devices_filter
from edge_agent.protocol.terms import ConnectionKind

_RIGHTS: dict[str, Right] = {
    ConnectionKind.DESKTOP: Right.DESKTOP,
    ConnectionKind.TERMINAL: Right.TERMINAL,
    ConnectionKind.FILES: Right.FILES,
}


def right_for(kind: str, view_only: bool) -> Right:
    return Right.WATCH if view_only else _RIGHTS[kind]


def visible_connections(actor: Actor) -> QuerySet[Connection]:
    return Connection.objects.filter(devices_filter(actor, through="device__")).select_related("device", "user")


def access_connection(actor: Actor, connection_id: str) -> Connection:
    return find(visible_connections(actor), connection_id)


def access_own_connection(actor: Actor, sign_in: str | None, connection_id: str) -> Connection:
    return find(visible_connections(actor).filter(user=actor.id, sign_in=sign_in or "-"), connection_id)
