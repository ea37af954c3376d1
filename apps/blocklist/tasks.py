from apps.blocklist import sync
from apps.core import jobs, live
from apps.devices.models import link_topic


@jobs.scan(every_s=30)
def wake_lagging_links() -> None:
    live.changed(*map(link_topic, sync.lagging().order_by("?").values_list("pk", flat=True)[: jobs.BATCH]))
