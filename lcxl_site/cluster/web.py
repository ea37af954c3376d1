"""What a Daphne of a cluster does beyond serving."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from channels.layers import get_channel_layer
from django.db import OperationalError, close_old_connections
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.timezone import now

from apps.actions.models import Outbox
from apps.devices.models import Link, link_topic
from apps.portal.failures import failure
from apps.signaling.base import in_database
from lcxl_site.cluster import broker

log = logging.getLogger(__name__)

LOOK_EVERY_S = 1
NO_DATABASE = "The Manager can't use its database just now. If you asked for a change, check whether it was made."


class PooledConnection:
    """Middleware. Django gives a connection back on a signal, which never comes for a request that Daphne cancels."""

    def __init__(self, inner: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._inner = inner

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        try:
            return self._inner(request)
        finally:
            close_old_connections()

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, OperationalError):
            return None
        log.warning("A request failed for want of the database: %s", error)
        return failure(request, 503, "database_unavailable", NO_DATABASE)


def _devices_to_attend(deaf: bool) -> set[str]:
    due = Outbox.objects.filter(attend_at__isnull=False, attend_at__lte=now(), device__online_until__gt=now())
    devices = set(due.values_list("device", flat=True))
    if deaf:  # The older of two links must hear of the newer one, or a clone would pass for a reconnect.
        doubled = Link.objects.values("device").annotate(links=Count("pk")).filter(links__gt=1)
        devices.update(doubled.values_list("device", flat=True))
    return devices


async def _attend_links() -> None:
    """So that an approved command or a stop needs neither Redis nor a worker to reach its device."""
    layer: Any = get_channel_layer()
    while True:
        await asyncio.sleep(LOOK_EVERY_S)
        try:
            for device in await in_database(_devices_to_attend, layer.connection.deaf):
                layer.wake_here(link_topic(device))
        except Exception as error:
            log.warning("Could not look for frames that are due: %s", error)


def start(loop: asyncio.AbstractEventLoop) -> None:
    broker.carry_jobs()
    asyncio.run_coroutine_threadsafe(_attend_links(), loop)
