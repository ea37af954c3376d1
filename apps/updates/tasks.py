from django.db.models import F, Q
from django.utils.timezone import now

from apps.core import jobs, live
from apps.devices import agent_wheel
from apps.updates import lifecycle
from apps.updates.models import State, Update, update_topic


@jobs.scan(every_s=10)
def attend_to_updates() -> None:
    open_updates = Update.objects.filter(due_at__isnull=False)
    if not open_updates.exists():
        return
    pointless = ~Q(device__org=F("org")) | Q(device__revoked_at__isnull=False) | ~Q(sha256=agent_wheel.sha256())
    due = open_updates.filter(Q(due_at__lte=now()) | (Q(state=State.WAITING) & pointless))
    jobs.each(due.values_list("pk", flat=True)[: jobs.BATCH], lifecycle.review)
    ready = open_updates.filter(state=State.WAITING, device__online_until__gt=now(), device__cloned_at=None)
    live.changed(*map(update_topic, ready.values_list("device", flat=True)[: jobs.BATCH]))
