"""The Celery app, and putting work on its queues. A message holds a name and a row's id, and nothing else."""

import contextlib
import os
import queue
import ssl
import threading
from functools import cache
from typing import Any

from celery import Celery
from django.conf import settings
from redis import ConnectionPool

from apps.core import jobs
from lcxl_site.cluster.outage import Outage

JOB, SCAN = "lcxl.job", "lcxl.scan"
JOB_QUEUE = "jobs"
KEY_PREFIX = "lcxl:"
RETRY_S = 0.5
_MAX_UNSENT = 10_000


def scan_queue(name: str) -> str:
    return f"scan.{name}"


def _tls(url: str) -> dict[str, Any] | None:
    """Left to itself, Celery checks no certificate."""
    if not url.startswith("rediss:"):
        return None
    parameters = ConnectionPool.from_url(url).connection_kwargs
    given = {name: value for name, value in parameters.items() if name.startswith("ssl_")}
    return {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True} | given


@cache
def app() -> Celery:
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]  # Another program's, and Celery would let them override what follows.
    # Without the Django fix-up, which closes connections and caches on the wrong thread.
    celery = Celery("lcxl", fixups=[])
    celery.conf.update(
        broker_url=settings.REDIS_URL.partition("?")[0],
        broker_use_ssl=_tls(settings.REDIS_URL),
        broker_transport_options={
            "global_keyprefix": KEY_PREFIX,
            "priority_steps": [0],
            "socket_timeout": 5,
            "socket_connect_timeout": 5,
            "socket_keepalive": True,
            "health_check_interval": 5,
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        accept_content=["json"],
        task_default_queue=JOB_QUEUE,
        task_ignore_result=True,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_prefetch_multiplier=0,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return celery


class Sender:
    """For one thread. What it can't send it drops: the work is a row, and a later scan finds it."""

    def __init__(self, meanwhile: str) -> None:
        self._outage = Outage(meanwhile, pause_s=RETRY_S)
        self._connection: Any = None

    def send(self, task: str, *args: str, to: str, unless_waiting: bool = False) -> None:
        # A connection from before a restart fails once, and proves nothing about Redis as it is now.
        for last_try in (self._connection is None, True):
            if not self._outage.may_try():
                return
            try:
                if self._connection is None:
                    self._connection = app().connection_for_write(transport_options={"max_retries": 0})
                if not (unless_waiting and self._connection.default_channel.client.llen(to)):
                    app().send_task(task, args, queue=to, connection=self._connection, retry=False, ignore_result=True)
            except Exception as error:
                self._drop_connection()
                if last_try:
                    self._outage.failed(error)
                    return
            else:
                self._outage.over()
                return

    def _drop_connection(self) -> None:
        connection, self._connection = self._connection, None
        with contextlib.suppress(Exception):
            connection.collect()


def carry_jobs() -> None:
    """Send woken jobs to the workers, from a thread of its own, so that no request ever waits for Redis."""
    unsent: queue.Queue[tuple[str, str]] = queue.Queue(_MAX_UNSENT)

    def send_forever() -> None:
        sender = Sender("jobs are left for a later scan")
        while True:
            sender.send(JOB, *unsent.get(), to=JOB_QUEUE)

    app()
    threading.Thread(target=send_forever, name="job-sender", daemon=True).start()
    jobs.use_runner(lambda name, row_id: unsent.put_nowait((name, row_id)))
