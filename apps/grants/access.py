"""A request belongs to its conversation, and so to the owner alone. A grant is seen by whoever sees its device."""

from django.db.models import F, IntegerField, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils.timezone import now

from apps.accounts.access import roles
from apps.audit.actors import Actor
from apps.core.errors import find
from apps.devices.access import devices_filter
from apps.grants.models import Grant, PermissionRequest


def visible_requests(actor: Actor) -> QuerySet[PermissionRequest]:
    return PermissionRequest.objects.filter(
        owner=actor.user_id, device__owner=actor.user_id, org__in=roles(actor)
    ).select_related("device")


def access_request(actor: Actor, request_id: str) -> PermissionRequest:
    return find(visible_requests(actor), request_id)


def visible_grants(actor: Actor) -> QuerySet[Grant]:
    """Each has `live`: whether it could cover a call now."""
    live = (
        Q(revoked_at=None, device__revoked_at=None, used__lt=F("uses"))
        & Q(policy_version=Coalesce("org__policy__version", Value(1), output_field=IntegerField()))
        & (Q(expires_at=None) | Q(expires_at__gt=now()))
    )
    rows = Grant.objects.filter(devices_filter(actor, through="device__"))
    return rows.annotate(live=live).select_related("device")


def access_grant(actor: Actor, grant_id: str) -> Grant:
    return find(visible_grants(actor), grant_id)
