from django.utils.timezone import now

from apps.connections import lifecycle
from apps.connections.models import Connection
from apps.core import jobs


@jobs.scan(every_s=5)
def expire_connections() -> None:
    lapsed = Connection.objects.filter(lease_until__lte=now()).values_list("pk", flat=True)
    jobs.each(lapsed[: jobs.BATCH], lifecycle.expire)
