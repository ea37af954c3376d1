from django.utils.timezone import now

from apps.core import jobs
from apps.notifications import outbox
from apps.notifications.models import Delivery
from apps.runs.models import Notice
from apps.runs.transitions import NOTICE_MADE


@jobs.job(NOTICE_MADE)
def fan_out(notice_id: str) -> None:
    outbox.fan_out(notice_id)


@jobs.job(outbox.DELIVERY_DUE)
def deliver(delivery_id: str) -> None:
    outbox.deliver(delivery_id)


@jobs.scan(every_s=5)
def find_unsent() -> None:
    unsent = Notice.objects.filter(sent_on=False).order_by("created_at")
    jobs.each(unsent.values_list("pk", flat=True)[: jobs.BATCH], outbox.fan_out)
    due = Delivery.objects.filter(due_at__isnull=False, due_at__lte=now()).order_by("due_at")
    for delivery_id in due.values_list("pk", flat=True)[: jobs.BATCH]:
        jobs.wake(outbox.DELIVERY_DUE, delivery_id)  # As jobs, so that a slow server holds up no scan.


@jobs.scan(every_s=3600)
def forget_old_deliveries() -> None:
    Delivery.objects.filter(created_at__lt=now() - outbox.KEPT_FOR).delete()
