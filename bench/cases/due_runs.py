"""From a task's due time to the start of its run."""

import random
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

from bench.harness import Figure, one_cluster, one_device, p95
from tests.support.stack import Agent, Person

TASKS = 50
LEAD_S, SPREAD_S = 12, 10


def _delays_ms(owner: Person, device: Agent, spread_s: float) -> list[float]:
    first, chance = datetime.now(UTC) + timedelta(seconds=LEAD_S), random.Random(1)
    tasks = []
    for _ in range(TASKS):
        at = first + timedelta(seconds=chance.uniform(0, spread_s))
        task = owner.post("tasks/", {"device": device.id, "name": "Bench", "at": at.isoformat(), "template": "uptime"})
        tasks.append(owner.post(f"tasks/{task['id']}/publish/"))
    assert datetime.now(UTC) < first, "the tasks were not all published before the first fell due"
    time.sleep((first - datetime.now(UTC)).total_seconds() + spread_s + 8)
    delays = []
    for task in tasks:
        (run,) = owner.get(f"tasks/{task['id']}/runs/")["results"]
        (proposal,) = run["actions"]
        assert (run["state"], proposal["state"]) == ("waiting", "proposed"), run
        delay = datetime.fromisoformat(proposal["created_at"]) - datetime.fromisoformat(run["due_at"])
        delays.append(delay.total_seconds() * 1000)
        owner.post(f"runs/{run['id']}/cancel/")
    return delays


def measure(folder: Path) -> Iterator[Figure]:
    for mode, stack in (("embedded", one_device), ("cluster", one_cluster)):
        (folder / mode).mkdir()
        with stack(folder / mode) as (owner, device):
            found = {f"over {SPREAD_S} s": _delays_ms(owner, device, SPREAD_S), "at once": _delays_ms(owner, device, 0)}
        for how, delays in found.items():
            yield Figure(f"{mode}, {TASKS} {how}, median", median(delays), "ms")
            yield Figure(f"{mode}, {TASKS} {how}, p95", p95(delays), "ms", at_most=2000)
