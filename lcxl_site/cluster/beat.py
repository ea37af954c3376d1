"""`lcxl beat`: offers each scan to the workers when it is due. It keeps no state and uses no database."""

import signal
import threading
import time

from apps.core import jobs
from lcxl_site.cluster import broker
from lcxl_site.monitoring.pulse import Pulse


def run() -> None:
    """Each scan has a queue of its own, and is offered only when that is empty, so none piles up."""
    over, pulse = threading.Event(), Pulse("beat")
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread, since the handler may interrupt this one while it holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=over.set).start())
    sender = broker.Sender("no scan is started")
    due = dict.fromkeys(jobs.SCANS, 0.0)
    pulse.start()
    print("LCXL beat is running.", flush=True)
    while True:
        name = min(due, key=due.__getitem__)
        if over.wait(max(0, due[name] - time.monotonic())):
            break
        due[name] = time.monotonic() + jobs.SCANS[name].every_s
        sender.send(broker.SCAN, name, to=broker.scan_queue(name), unless_waiting=True)
    pulse.finish()
