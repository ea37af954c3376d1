"""Groups of devices. Admins name them; whoever manages a device puts it in."""

from collections.abc import Collection, Iterable

from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Lower
from django.utils.timezone import now
from django.utils.translation import gettext as _
from pydantic import Field

from apps.accounts.access import require_admin_in_person
from apps.accounts.models import Organization
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.core import live
from apps.core.errors import Conflict, Forbidden, Invalid, find
from apps.core.text import Name, visible
from apps.devices import sharing
from apps.devices.access import Right, live_shares, require, rights_on, visible_devices, visible_groups
from apps.devices.models import Device, Group, access_topic
from edge_agent.protocol.base import Id, Strict

MAX_GROUPS = 1000
# In one request.
MAX_DEVICES = 1000


class NewGroup(Strict):
    name: Name
    devices: list[Id] = Field([], max_length=MAX_DEVICES)


class GroupChange(Strict):
    name: Name | None = None
    add: list[Id] = Field([], max_length=MAX_DEVICES)
    remove: list[Id] = Field([], max_length=MAX_DEVICES)


def head_counts(actor: Actor, groups: Iterable[Group]) -> dict[str, tuple[int, int]]:
    """By group: how many of its devices the actor sees, and how many of those are online."""
    ids = [group.id for group in groups]
    rows = visible_devices(actor).filter(groups__in=ids, revoked_at=None).values_list("groups")
    counted = rows.annotate(all=Count("pk"), up=Count("pk", filter=Q(online_until__gt=now())))
    return dict.fromkeys(ids, (0, 0)) | {pk: (count, online) for pk, count, online in counted}


def groups_of(actor: Actor, org: Organization) -> QuerySet[Group]:
    return visible_groups(actor).filter(org=org).order_by(Lower("name"))


def managed(actor: Actor, org_id: str, ids: Collection[str], field: str) -> list[Device]:
    """All of these devices, or a refusal."""
    devices = list(visible_devices(actor).filter(org=org_id, pk__in=ids).order_by("name"))
    if len(devices) < len(set(ids)):
        raise Invalid.of({field: [_("names a device that is not in this organization")]})
    held = rights_on(actor, devices)
    for device in devices:
        if Right.MANAGE not in held[device.id]:
            require(actor, device, Right.MANAGE)
    return devices


def create_group(org: Organization, given: NewGroup, *, actor: Actor) -> Group:
    with trail.changing(org.id):
        require_admin_in_person(actor, org.id, "make a group")
        if org.groups.count() >= MAX_GROUPS:
            raise Conflict(_("An organization can have %(most)d groups.") % {"most": MAX_GROUPS}, code="too_many")
        group = Group(org=org, name=given.name)
        _save_name(group)
        trail.record(Kind.GROUP_CREATED, actor=actor, target=group)
        put_in(group, managed(actor, org.id, given.devices, "devices"), actor=actor)
        _changed(org.id)
    return group


def change_group(group: Group, given: GroupChange, *, actor: Actor) -> None:
    with trail.changing(group.org_id):
        group = find(visible_groups(actor), group.id)
        if given.name and given.name != group.name:
            require_admin_in_person(actor, group.org_id, "rename a group")
            former, group.name = group.name, given.name
            _save_name(group)
            trail.record(Kind.GROUP_RENAMED, actor=actor, target=group, former_name=former)
        joining = managed(actor, group.org_id, given.add, "add")
        _refuse_to_widen_shares(group, joining, actor)
        put_in(group, joining, actor=actor)
        take_out(group, managed(actor, group.org_id, given.remove, "remove"), actor=actor)
        _changed(group.org_id)


def delete_group(group: Group, *, actor: Actor) -> None:
    with trail.changing(group.org_id):
        require_admin_in_person(actor, group.org_id, "delete a group")
        group = find(visible_groups(actor), group.id)
        sharing.end_all(group.shares.all(), actor=actor)
        trail.record(Kind.GROUP_DELETED, actor=actor, target=group, devices=group.devices.count())
        group.delete()
        _changed(group.org_id)


def _save_name(group: Group) -> None:
    others = Group.objects.filter(org=group.org_id).exclude(pk=group.pk).values_list("name", flat=True)
    if group.name.casefold() in {name.casefold() for name in others}:
        problem = _("There is a group named %(name)s already.") % {"name": visible(group.name)}
        raise Conflict(problem, code="name_taken", fields={"name": [problem]})
    group.save()


def _refuse_to_widen_shares(group: Group, joining: list[Device], actor: Actor) -> None:
    """Otherwise an admin could open a terminal on any device of someone who had shared one group with them."""
    sharers = set(live_shares().filter(group=group).values_list("owner", flat=True)) - {actor.user_id}
    inside = set(group.devices.values_list("pk", flat=True)) if sharers else ()
    for device in joining:
        if device.owner_id in sharers and device.id not in inside:
            raise Forbidden(
                _("Only the owner of %(device)s can add it: they share this group, so adding it would share it.")
                % {"device": visible(device.name)},
                code="would_share",
            )


def put_in(group: Group, devices: list[Device], *, actor: Actor) -> None:
    """The caller holds the lock, and has checked the actor."""
    inside = set(group.devices.filter(pk__in=[device.id for device in devices]).values_list("pk", flat=True))
    new = [device for device in devices if device.id not in inside]
    group.devices.add(*new)
    _record(Kind.GROUP_JOINED, group, new, actor)


def take_out(group: Group, devices: list[Device], *, actor: Actor) -> None:
    leaving = list(group.devices.filter(pk__in=[device.id for device in devices]))
    group.devices.remove(*leaving)
    _record(Kind.GROUP_LEFT, group, leaving, actor)


def _record(kind: Kind, group: Group, devices: list[Device], actor: Actor) -> None:
    for device in devices:
        trail.record(kind, actor=actor, target=group, device_id=device.id)


def _changed(org_id: str) -> None:
    live.changed(access_topic(org_id), f"{org_id}.devices")
