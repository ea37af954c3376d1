"""The runtime of a Manager that is one process: its channel layer, its job threads and its scan timer."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from channels.layers import InMemoryChannelLayer
from django.db import close_old_connections

from apps.core import jobs

log = logging.getLogger(__name__)

# A job holds its thread for as long as a model takes to answer, and for nothing else that is slow.
JOB_THREADS = 64
_SWEEP_EVERY_S = 30


class ProcessLayer(InMemoryChannelLayer):
    """The stock layer sweeps every channel on each receive, which is quadratic in the number of devices."""

    _swept_at = 0.0

    def _clean_expired(self) -> None:
        if time.monotonic() - self._swept_at > _SWEEP_EVERY_S:
            self._swept_at = time.monotonic()
            super()._clean_expired()  # type: ignore[misc]


def _guarded(name: str, work: Callable[[], None]) -> None:
    try:
        work()
    except Exception:
        log.exception("%s failed", name)
    finally:
        close_old_connections()


def _scan_forever() -> None:
    due = dict.fromkeys(jobs.SCANS, 0.0)
    while True:
        name = min(due, key=due.__getitem__)
        time.sleep(max(0, due[name] - time.monotonic()))
        _guarded(name, jobs.SCANS[name].run)
        due[name] = time.monotonic() + jobs.SCANS[name].every_s


def start() -> None:
    pool = ThreadPoolExecutor(JOB_THREADS, thread_name_prefix="job")
    jobs.use_runner(lambda name, row_id: pool.submit(_guarded, name, partial(jobs.JOBS[name], row_id)))
    for reset in jobs.RESETS:
        reset()
    threading.Thread(target=_scan_forever, name="scans", daemon=True).start()
