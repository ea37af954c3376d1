"""A request is seen by the device's owner, who decides it, and by whoever's assistant made it. So is its grant.

Admins see grants too.
"""

from django.db.models import F, IntegerField, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils.timezone import now

from apps.audit.actors import Actor
from apps.core.errors import find
from apps.devices.access import Capability, overseen_filter, private_filter, shared_filter, since_transfer
from apps.grants.models import Grant, PermissionRequest


def visible_requests(actor: Actor) -> QuerySet[PermissionRequest]:
    to_decide = since_transfer(actor) & Q(device__owner=actor.user_id)
    return PermissionRequest.objects.filter(to_decide | private_filter(actor)).select_related("device", "owner")


def access_request(actor: Actor, request_id: str) -> PermissionRequest:
    return find(visible_requests(actor), request_id)


def visible_grants(actor: Actor) -> QuerySet[Grant]:
    """Each has `live`: whether it could cover a call now."""
    live = (
        Q(revoked_at=None, device__revoked_at=None, used__lt=F("uses"))
        & Q(policy_version=Coalesce("org__policy__version", Value(1), output_field=IntegerField()))
        & (Q(expires_at=None) | Q(expires_at__gt=now()))
    )

    def asked_for() -> Q:
        return Q(request__owner=actor.user_id) & shared_filter(actor, Capability.ASSISTANT, through="device__")

    rows = Grant.objects.filter(overseen_filter(actor, through="device__", also=asked_for))
    return rows.annotate(live=live).select_related("device")


def access_grant(actor: Actor, grant_id: str) -> Grant:
    return find(visible_grants(actor), grant_id)
