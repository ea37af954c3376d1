"""List pages with 10,000 devices and a million audit events, and exporting them all."""

import contextlib
import hashlib
import io
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import httpx2

from bench.harness import Figure
from tests.cluster.processes import Cluster
from tests.support.services import PostgreSQL, Redis
from tests.support.stack import ROOT, Manager

SIZES = {"devices": 10_000, "members": 200, "actions": 100_000, "fleet_runs": 200, "events": 1_000_000}
ROUNDS = 7


@contextlib.contextmanager
def _on_sqlite(folder: Path) -> Iterator[Manager]:
    manager = Manager(folder)
    try:
        yield manager.start()
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            manager.close()


@contextlib.contextmanager
def _on_postgresql(folder: Path) -> Iterator[Manager]:
    with (
        contextlib.redirect_stdout(io.StringIO()),
        PostgreSQL() as postgresql,
        Redis() as redis,
        Cluster(folder, postgresql, redis) as cluster,
    ):
        yield cluster.node("serve").launch().ready()


def _page_ms(http: httpx2.Client, page: dict[str, str]) -> float:
    start = time.perf_counter()
    response = http.get(page["path"], headers={"Cookie": page["caller"]})
    elapsed = time.perf_counter() - start
    assert response.status_code == 200, page["path"]
    assert page["shows"] in response.text, page["path"]
    return elapsed * 1000


def _anonymous_mb(manager: Manager) -> float:
    status = Path(f"/proc/{manager.process.pid}/status").read_text()
    return int(re.findall(r"RssAnon:\s+(\d+)", status)[0]) * 1024 / 1e6


def _export(manager: Manager, http: httpx2.Client, org: str, cookie: str) -> tuple[float, float]:
    """Seconds, and the most that the Manager's memory rose. Each line is checked by the documented rule."""
    before = peak = _anonymous_mb(manager)
    start, previous, count = time.perf_counter(), "0" * 64, 0
    with http.stream("GET", f"/api/v1/orgs/{org}/audit/export/?format=jsonl", headers={"Cookie": cookie}) as response:
        for count, line in enumerate(response.iter_lines(), 1):
            event = json.loads(line)
            assert event["previous"] == previous
            previous = event.pop("hash")
            encoded = json.dumps(event, sort_keys=True, separators=(",", ":")).encode()
            assert hashlib.sha256(encoded).hexdigest() == previous
            if count % 1000 == 0:
                peak = max(peak, _anonymous_mb(manager))
    assert count == int(response.headers["X-Event-Count"]) >= SIZES["events"]
    return time.perf_counter() - start, peak - before


def _figures(database: str, manager: Manager) -> Iterator[Figure]:
    env = manager.env | {"DJANGO_SETTINGS_MODULE": "lcxl_site.settings"}
    filled = json.loads(subprocess.check_output([sys.executable, "-m", "bench.filler"], env=env, cwd=ROOT))
    with httpx2.Client(base_url=manager.url, timeout=120, trust_env=False) as http:
        for page in sorted(filled["pages"], key=lambda page: page["family"]):
            _page_ms(http, page)
            taken = median(_page_ms(http, page) for _ in range(ROUNDS))
            target = None if page["family"] == "fleet review" else 200  # Not a paged list: it shows every device.
            yield Figure(f"{database}, {page['family']}: {page['label']}", taken, "ms", at_most=target)
        reader = next(page["caller"] for page in filled["pages"] if page["family"] == "audit")
        seconds, risen = _export(manager, http, filled["org"], reader)
    yield Figure(f"{database}, export of all events", seconds, "s")
    yield Figure(f"{database}, the Manager's memory meanwhile", risen, "MB", at_most=25)


def measure(folder: Path) -> Iterator[Figure]:
    for database, stack in (("SQLite", _on_sqlite), ("PostgreSQL", _on_postgresql)):
        (folder / database).mkdir()
        with stack(folder / database) as manager:
            figures = list(_figures(database, manager))
        yield from figures
