from django.utils.timezone import now

from apps.core import jobs
from apps.devices import presence
from apps.devices.models import Device, Link


@jobs.scan(every_s=2)
def expire_links() -> None:
    lapsed = Link.objects.filter(lease_until__lte=now()).values_list("device", flat=True)
    jobs.each(lapsed[: jobs.BATCH], presence.expire_links)


@jobs.RESETS.append
def forget_links() -> None:
    Link.objects.all().delete()
    Device.objects.exclude(online_until=None).update(online_until=None)
