"""A connection is seen by whoever sees its device, and used only from the sign-in that asked for it."""

from django.contrib.sessions.backends.base import SessionBase
from django.contrib.sessions.backends.db import SessionStore
from django.db.models import QuerySet
from django.utils.timezone import now

from apps.accounts.access import person
from apps.audit.actors import Actor, ActorKind, Surface
from apps.connections.models import Connection, SupportCode
from apps.core.errors import Forbidden, find
from apps.devices.access import Right, access_device, devices_filter, require, rights
from apps.devices.models import Device
from edge_agent.protocol.terms import ConnectionKind

GUEST_KEY = "support_code"
_RIGHTS: dict[str, Right] = {
    ConnectionKind.DESKTOP: Right.DESKTOP,
    ConnectionKind.TERMINAL: Right.TERMINAL,
    ConnectionKind.FILES: Right.FILES,
}


def right_for(kind: str, view_only: bool) -> Right:
    return Right.WATCH if view_only else _RIGHTS[kind]


def open_codes() -> QuerySet[SupportCode]:
    return SupportCode.objects.filter(revoked_at=None, expires_at__gt=now()).select_related("device", "issuer")


def is_backed(code: SupportCode) -> bool:
    """A code gives nothing that its issuer no longer could."""
    device = code.device
    in_place = device.org_id == code.org_id and not device.revoked_at
    return in_place and Right.SHARE in rights(person(code.issuer, Surface.SYSTEM), device)


def redeemed_in(session: SessionBase | str) -> SupportCode | None:
    """The code of which a browser's session is the guest, for as long as it holds."""
    code_id = (SessionStore(session) if isinstance(session, str) else session).get(GUEST_KEY)
    code = open_codes().filter(pk=code_id).first() if code_id else None
    return code if code and is_backed(code) else None


def access_device_to_connect(actor: Actor, device_id: str) -> Device:
    if actor.kind == ActorKind.GUEST:
        return find(Device.objects.filter(support_codes=actor.id), device_id)
    return access_device(actor, device_id)


def require_to_connect(actor: Actor, device: Device, kind: str, view_only: bool) -> None:
    if actor.kind != ActorKind.GUEST:
        require(actor, device, right_for(kind, view_only))
    elif not any(code.allows(kind, view_only) for code in open_codes().filter(pk=actor.id, device=device)):
        raise Forbidden("Your support code doesn't allow this.")


def visible_connections(actor: Actor) -> QuerySet[Connection]:
    rows = Connection.objects.select_related("device", "user", "support_code")
    if actor.kind == ActorKind.GUEST:
        return rows.filter(support_code=actor.id)
    return rows.filter(devices_filter(actor, through="device__"))


def access_connection(actor: Actor, connection_id: str) -> Connection:
    return find(visible_connections(actor), connection_id)


def access_own_connection(actor: Actor, sign_in: str | None, connection_id: str) -> Connection:
    rows = visible_connections(actor).filter(sign_in=sign_in or "-")
    return find(rows if actor.kind == ActorKind.GUEST else rows.filter(user=actor.id), connection_id)


def guests_connection(sign_in: str | None, connection_id: str) -> Connection | None:
    """If the session opened it as a guest. The same browser may also be signed in."""
    code = redeemed_in(sign_in) if sign_in else None
    return visible_connections(code.guest).filter(sign_in=sign_in, pk=connection_id).first() if code else None
