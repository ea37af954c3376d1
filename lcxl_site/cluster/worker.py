"""`lcxl worker`: a Celery worker whose tasks hand each job or scan to a thread, and return at once.

With one of Celery's own pools, jobs that wait for a model would fill it and the scans would stand behind them. Nor
is anything left unacknowledged for Celery to deliver again: recovery is the scans' business.
"""

import logging
import os
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NoReturn

from celery import signals
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown
from django.conf import settings
from django.db import OperationalError, close_old_connections

from apps.core import jobs, shutdown
from lcxl_site.cluster import broker
from lcxl_site.cluster.outage import Outage
from lcxl_site.monitoring.board import run_scan
from lcxl_site.monitoring.pulse import Pulse

log = logging.getLogger(__name__)


class Lane:
    """Threads, and a line for them in which nothing stands twice, however often a scan offers it."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="job")
        self._waiting: set[Hashable] = set()

    def offer(self, name: str, work: Callable[..., None], *args: str) -> None:
        if (name, args) not in self._waiting:
            self._waiting.add((name, args))
            self._pool.submit(self._run, name, work, *args)

    def _run(self, name: str, work: Callable[..., None], *args: str) -> None:
        self._waiting.discard((name, args))  # Before the work reads anything, so that no later change is missed.
        try:
            work(*args)
        except OperationalError as error:
            log.warning("%s failed for want of the database: %s", name, error)
        except Exception:
            log.exception("%s failed", name)
        finally:
            close_old_connections()

    def finish(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class _PromptConsumer(Consumer):  # type: ignore[misc]
    _outage = Outage("this worker gets no work", pause_s=broker.RETRY_S)

    def ensure_connected(self, conn: Any) -> Any:
        """The stock pauses grow to 30 s, for which every task would be late after Redis has come back."""
        pause = dict.fromkeys(("interval_start", "interval_max"), broker.RETRY_S)
        conn.ensure_connection(lambda error, _: self._outage.failed(error), callback=maybe_shutdown, **pause)
        self._outage.over()
        self.first_connection_attempt = False
        return conn


def run() -> NoReturn:
    app, job_lane = broker.app(), Lane(settings.JOB_THREADS)
    pulse = Pulse("worker")
    scan_lanes = {name: Lane(1) for name in jobs.SCANS}

    def job(name: str, row_id: str) -> None:
        job_lane.offer(name, jobs.JOBS[name], row_id)

    def scan(name: str) -> None:
        scan_lanes[name].offer(name, run_scan, name)

    app.task(job, name=broker.JOB)
    app.task(scan, name=broker.SCAN)
    broker.carry_jobs()
    warnings.filterwarnings("ignore", r"\s*In Celery 5.1 we introduced")  # About late acknowledgement, unused here.
    # With a receiver here, Celery leaves Django's logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    logging.captureWarnings(True)
    signals.worker_ready.connect(partial(_announce, pulse), weak=False)
    worker = app.Worker(
        hostname=f"lcxl-{os.getpid()}@{socket.gethostname()}",
        queues=[broker.JOB_QUEUE, *map(broker.scan_queue, jobs.SCANS)],
        pool_cls="solo",
        consumer_cls=_PromptConsumer,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    # A model call that is cut short fails its turn, so those under way get time to end.
    _finish([job_lane, *scan_lanes.values()], pulse)
    sys.stdout.flush()
    os._exit(worker.exitcode or 0)


def _finish(lanes: list[Lane], pulse: Pulse) -> None:
    shutdown.begun.set()
    pulse.stop()
    deadline = time.monotonic() + settings.SHUTDOWN_S
    finishing = [threading.Thread(target=lane.finish, daemon=True) for lane in lanes]
    for thread in finishing:
        thread.start()
    for thread in finishing:
        thread.join(max(0, deadline - time.monotonic()))
    if any(thread.is_alive() for thread in finishing):
        log.warning("Out of time to stop: cutting background work short.")
    pulse.finish()


def _announce(pulse: Pulse, **_: object) -> None:
    pulse.start()
    print(f"LCXL worker is running, with {settings.JOB_THREADS} job threads.", flush=True)
