"""Whether anything is doing the background work."""

import json
import time
from collections.abc import Iterator

from django.conf import settings

from lcxl_site.doctor.findings import Finding, failed, ok, warning
from lcxl_site.monitoring.board import SILENCE_S, board
from lcxl_site.monitoring.pulse import status_file

MAX_LAG_S = 60
_WITHOUT = {
    "serve": "Nothing answers people or devices.",
    "worker": "The assistant, tasks and notifications wait.",
    "beat": "No task starts, and nothing expires.",
}


def _scans(lags: dict[str, float], running: str) -> Finding:
    if late := [name for name, lag in lags.items() if lag > MAX_LAG_S]:
        worst = max(late, key=lags.__getitem__)
        found = f"{len(late)} scan(s) are overdue, {worst} by {lags[worst]:.0f} s."
        return failed(found, "Look in the log for a scan that fails, or for a database that is slow.")
    return ok(f"{running}, and the scans are on time.")


def _embedded() -> Finding:
    try:
        if time.time() - status_file().stat().st_mtime < SILENCE_S:
            return _scans(json.loads(status_file().read_text()), "`lcxl serve` is running")
    except FileNotFoundError:
        pass
    return failed(f"No Manager is running on {settings.DATA_DIR}.", "Start `lcxl serve`, which does this work itself.")


def check() -> Iterator[Finding]:
    if not settings.CLUSTER:
        yield _embedded()
    elif not (reading := board().read()):
        yield warning("They can't be seen without Redis.", "Mend Redis, and run this again.")
    elif absent := [role for role in _WITHOUT if not reading.processes[role]]:
        for role in absent:
            mend = f"Start `lcxl {role}` with these same settings. If it is started, its log says what it waits for."
            yield failed(f"No `lcxl {role}` is running. {_WITHOUT[role]}", mend)
    else:
        counts = ", ".join(f"{reading.processes[role]} {role}" for role in _WITHOUT)
        yield _scans(reading.scan_lags(), f"{counts} are running")
