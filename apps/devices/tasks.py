from django.db.models import Q
from django.utils.timezone import now

from apps.accounts import members
from apps.accounts.models import WORKERS, Role
from apps.audit.actors import Actor
from apps.core import jobs
from apps.devices import presence, sharing
from apps.devices.models import Device, Link, Share


@jobs.scan(every_s=2)
def expire_links() -> None:
    lapsed = Link.objects.filter(lease_until__lte=now()).values_list("device", flat=True)
    jobs.each(lapsed[: jobs.BATCH], presence.expire_links)


@jobs.scan(every_s=10)
def expire_shares() -> None:
    """A share gives nothing once it has expired. This records its end, and tells open pages."""
    lapsed = Share.objects.filter(expires_at__lte=now()).values_list("pk", flat=True)
    jobs.each(lapsed[: jobs.BATCH], sharing.expire)


@members.WITHDRAWALS.append
def end_members_shares(org_id: str, user_id: str, role: Role | None, actor: Actor) -> None:
    """Those that they gave, and those that they could not be given now."""
    if role not in WORKERS:
        held = Q(member__user=user_id)
        if role == Role.VIEWER:
            held &= ~Q(capabilities=Share.Capability.VIEW)
        sharing.end_all(Share.objects.filter(Q(owner=user_id) | held, org=org_id), actor=actor)


@jobs.RESETS.append
def forget_links() -> None:
    Link.objects.all().delete()
    Device.objects.exclude(online_until=None).update(online_until=None)
