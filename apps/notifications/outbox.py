"""From a notice to a delivery for each recipient, and from each delivery to its server."""

from datetime import timedelta

from django.conf import settings
from django.db import close_old_connections, transaction
from django.utils.timezone import now

from apps.accounts.models import ADMINS, Membership
from apps.core import jobs, live
from apps.notifications import messages, senders
from apps.notifications.models import Channel, Delivery
from apps.runs.models import Notice

DELIVERY_DUE = "delivery due"
# After each failed attempt. With none left, it is given up.
RETRY_AFTER = tuple(timedelta(seconds=seconds) for seconds in (10, 60, 300, 1800, 7200, 21_600))
# Longer than any attempt takes. If a worker dies in one, the delivery is due again after this.
LEASE = timedelta(minutes=2)
KEPT_FOR = timedelta(days=30)


def fan_out(notice_id: str) -> None:
    with transaction.atomic():
        if not Notice.objects.filter(pk=notice_id, sent_on=False).update(sent_on=True):
            return
        notice = Notice.objects.select_related("org", "task__device", "task__group", "run").get(pk=notice_id)
        channels = [channel for channel in Channel.objects.filter(org=notice.org_id) if notice.kind in channel.events]
        people = _people(notice) - {channel.address for channel in channels}
        recipients = [
            *((channel, channel.address) for channel in channels),
            *((None, email) for email in sorted(people)),
        ]
        payload = messages.of_notice(notice).as_json()
        for channel, address in recipients:
            delivery = Delivery.objects.create(org_id=notice.org_id, channel=channel, address=address, payload=payload)
            jobs.wake(DELIVERY_DUE, delivery.id)


def _people(notice: Notice) -> set[str]:
    """Where there is a mail server, whoever can act on a notice hears of it with no channel set up."""
    if not settings.EMAIL_HOST:
        return set()
    members = Membership.objects.filter(org=notice.org_id, user__is_active=True)
    members = members.filter(role__in=ADMINS) if notice.for_admins else members.filter(user=notice.task.owner_id)
    return set(members.values_list("user__email", flat=True))


def deliver(delivery_id: str) -> None:
    delivery = Delivery.objects.filter(pk=delivery_id, due_at__lte=now()).select_related("channel").first()
    if delivery is None:
        return
    before, attempt = delivery.attempts, delivery.attempts + 1
    if not Delivery.objects.filter(pk=delivery_id, attempts=before).update(attempts=attempt, due_at=now() + LEASE):
        return
    held = Delivery.objects.filter(pk=delivery_id, attempts=attempt)
    close_old_connections()  # A pooled connection is not kept while a server is waited for.
    try:
        senders.send(delivery.id, messages.Message.model_validate(delivery.payload), delivery.address, delivery.channel)
    except senders.NotDelivered as error:
        if before < len(RETRY_AFTER):
            held.update(problem=str(error), due_at=now() + RETRY_AFTER[before])
        else:
            held.update(problem=str(error), due_at=None, state=Delivery.State.FAILED)
    else:
        held.update(problem="", due_at=None, state=Delivery.State.SENT)
    live.changed(f"{delivery.org_id}.deliveries")
