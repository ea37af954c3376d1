"""What only running processes know: request times, when each scan last ended, and who is alive.

A process notes these in memory. In a cluster its pulse adds them to Redis, so that any Daphne answers for all.
"""

import os
import socket
import threading
import time
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.conf import settings
from redis import Redis, RedisError

from apps.core import jobs
from lcxl_site.cluster.outage import TIMEOUT_S, Outage

# A process that has been silent for longer counts as gone.
SILENCE_S = 15
_COUNTS, _SCANS, _PROCESSES = "lcxl:board:counts", "lcxl:board:scans", "lcxl:board:processes"
# Stands in for a scan that has not ended since the board was new.
_SINCE = "since"


@dataclass(frozen=True)
class Reading:
    counts: dict[str, int]
    scanned_at: dict[str, float]
    processes: Counter[str]

    def scan_lags(self) -> dict[str, float]:
        """For how many seconds each scan has been overdue."""
        now = time.time()
        return {
            name: max(0, now - self.scanned_at.get(name, self.scanned_at.get(_SINCE, now)) - scan.every_s)
            for name, scan in jobs.SCANS.items()
        }


class Board:
    """Of a Manager that is one process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._scanned_at = {_SINCE: time.time()}

    def add(self, counts: dict[str, int]) -> None:
        with self._lock:
            self._counts.update(counts)

    def scanned(self, name: str) -> None:
        with self._lock:
            self._scanned_at[name] = time.time()

    def share(self, role: str | None = None, *, leaving: bool = False) -> None:
        pass

    def read(self) -> Reading | None:
        with self._lock:
            return Reading(dict(self._counts), dict(self._scanned_at), Counter(["serve"]))


class SharedBoard(Board):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._scanned_at = {}
        self._redis = Redis.from_url(
            url, socket_timeout=2 * TIMEOUT_S, socket_connect_timeout=2 * TIMEOUT_S, decode_responses=True
        )
        self._outage = Outage("metrics lack request times, scans and processes", pause_s=0)

    def share(self, role: str | None = None, *, leaving: bool = False) -> None:
        """Counts that may not have arrived are dropped, since to send them again could count them twice."""
        with self._lock:
            counts, self._counts = self._counts, Counter()
            scanned_at, self._scanned_at = self._scanned_at, {}
        batch, now = self._redis.pipeline(), time.time()
        for name, amount in counts.items():
            batch.hincrby(_COUNTS, name, amount)
        batch.hsetnx(_SCANS, _SINCE, str(now))
        for name, at in scanned_at.items():
            batch.hset(_SCANS, name, str(at))
        if role:
            batch.zadd(_PROCESSES, {f"{role} {socket.gethostname()} {os.getpid()}": 0 if leaving else now})
        batch.zremrangebyscore(_PROCESSES, 0, now - SILENCE_S)
        try:
            batch.execute()
        except RedisError as error:
            self._outage.failed(error)
            with self._lock:
                self._scanned_at = scanned_at | self._scanned_at
        else:
            self._outage.over()

    def read(self) -> Reading | None:
        """None while Redis is away."""
        batch: Any = self._redis.pipeline()
        batch.hgetall(_COUNTS).hgetall(_SCANS).zrangebyscore(_PROCESSES, time.time() - SILENCE_S, "+inf")
        try:
            counts, scanned_at, processes = batch.execute()
        except RedisError:
            return None
        return Reading(
            {name: int(amount) for name, amount in counts.items()},
            {name: float(at) for name, at in scanned_at.items()},
            Counter(name.split()[0] for name in processes),
        )


@cache
def board() -> Board:
    return SharedBoard(settings.REDIS_URL) if settings.CLUSTER else Board()


def run_scan(name: str) -> None:
    """One that raises is not noted, and so shows as overdue."""
    jobs.SCANS[name].run()
    board().scanned(name)
