"""`lcxl beat`: offers each scan to the workers when it is due. It keeps no state and uses no database."""

import signal
import time
from typing import NoReturn

from apps.core import jobs
from lcxl_site.cluster import broker


def run() -> NoReturn:
    """Each scan has a queue of its own, and is offered only when that is empty, so none piles up."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _leave)
    sender = broker.Sender("no scan is started")
    due = dict.fromkeys(jobs.SCANS, 0.0)
    print("LCXL beat is running.", flush=True)
    while True:
        name = min(due, key=due.__getitem__)
        time.sleep(max(0, due[name] - time.monotonic()))
        due[name] = time.monotonic() + jobs.SCANS[name].every_s
        sender.send(broker.SCAN, name, to=broker.scan_queue(name), unless_waiting=True)


def _leave(*_: object) -> NoReturn:
    raise SystemExit(0)
