"""Who may see a device, and what each may do with it."""

from enum import StrEnum

from django.db.models import Q, QuerySet

from apps.accounts.access import role_in, roles
from apps.accounts.models import ADMINS
from apps.audit.actors import Actor, ActorKind, Surface
from apps.core.errors import Forbidden, find
from apps.devices.models import Device


class Right(StrEnum):
    """Each value completes "You may not …"."""

    READ = "read from this device"
    READ_FILES = "read files on this device: only its owner can"
    WRITE_FILES = "change files on this device: only its owner, signed in, can"
    TEMPLATE = "propose commands on this device"
    FREE_FORM = "run free-form commands on this device: only its owner, signed in, can. Use a template"
    APPROVE = "decide about this device's actions: only its owner, signed in, can"
    ASSISTANT = "use the assistant on this device: only its owner, signed in, can"
    SCHEDULE = "schedule work on this device: only its owner, signed in, can"
    DESKTOP = "see this device's desktop: only its owner, signed in, can"
    TERMINAL = "use this device's terminal: only its owner, signed in, can"
    FILES = "browse this device's files: only its owner, signed in, can"
    STOP = "stop work on this device: that takes its owner or an admin, signed in"
    MANAGE = "change this device: that takes its owner or an admin, signed in"


_OF_ADMINS = frozenset({Right.READ, Right.TEMPLATE, Right.STOP, Right.MANAGE})
# The most that each kind of actor may do, whoever it acts for.
_CEILINGS = {
    ActorKind.USER: frozenset(Right),
    ActorKind.TOKEN: frozenset({Right.READ, Right.READ_FILES, Right.TEMPLATE}),
    ActorKind.ASSISTANT: frozenset({Right.READ, Right.READ_FILES, Right.WRITE_FILES, Right.TEMPLATE, Right.FREE_FORM}),
    ActorKind.TASK: frozenset({Right.TEMPLATE}),
}
# A guided run rehearses a scheduled one, so it has the same limit.
_WITHOUT_FREE_FORM = (Surface.GUIDED_RUN, Surface.SCHEDULE)


def devices_filter(actor: Actor, *, through: str = "") -> Q:
    """Matches the devices that the actor may see, or an organization's rows that lead to them, as by `device__`."""
    held = roles(actor)
    found = Q(org__in=held, **{f"{through}org__in": held}) if through else Q(org__in=held)
    administered = [org_id for org_id, role in held.items() if role in ADMINS]
    if len(administered) == len(held):
        return found
    return found & (Q(org__in=administered) | Q(**{f"{through}owner": actor.user_id}))


def visible_devices(actor: Actor) -> QuerySet[Device]:
    """Revoked ones too, since their history stays."""
    return Device.objects.filter(devices_filter(actor))


def access_device(actor: Actor, device_id: str) -> Device:
    return find(visible_devices(actor), device_id)


def rights(actor: Actor, device: Device) -> frozenset[Right]:
    role = role_in(actor, device.org_id)
    ceiling = _CEILINGS.get(actor.kind, frozenset())
    if actor.surface in _WITHOUT_FREE_FORM:
        ceiling -= {Right.FREE_FORM}
    if role and device.owner_id == actor.user_id:
        return ceiling
    return ceiling & _OF_ADMINS if role in ADMINS else frozenset()


def require(actor: Actor, device: Device, right: Right) -> None:
    if right not in rights(actor, device):
        who = "An API token" if actor.kind == ActorKind.TOKEN else "You"
        who = "A task" if actor.surface in _WITHOUT_FREE_FORM else who
        raise Forbidden(f"{who} may not {right}.")
