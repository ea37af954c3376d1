from django.contrib.sessions.backends.db import SessionStore
from django.utils.timezone import now

from apps.core import jobs
from apps.portal.idempotency import KEPT_FOR
from apps.portal.models import IdempotencyKey


@jobs.scan(every_s=600)
def forget_old_requests() -> None:
    IdempotencyKey.objects.filter(created_at__lt=now() - KEPT_FOR).delete()
    SessionStore.clear_expired()
