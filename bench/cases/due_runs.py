"""From a task's due time to the start of its run."""

import random
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

from bench.harness import Figure, one_device, p95
from tests.support.stack import Agent, Person

TASKS = 100
LEAD_S, SPREAD_S = 15, 20


def _delays_ms(owner: Person, device: Agent) -> list[float]:
    first, chance = datetime.now(UTC) + timedelta(seconds=LEAD_S), random.Random(1)
    # Half fall due at one instant, as tasks do at the top of the hour. The rest are scattered.
    times = [first + timedelta(seconds=chance.uniform(0, SPREAD_S) * (number % 2)) for number in range(TASKS)]
    tasks = []
    for at in times:
        task = owner.post("tasks/", {"device": device.id, "name": "Bench", "at": at.isoformat(), "template": "uptime"})
        tasks.append(owner.post(f"tasks/{task['id']}/publish/"))
    assert datetime.now(UTC) < first, "the tasks were not all published before the first fell due"
    time.sleep((first - datetime.now(UTC)).total_seconds() + SPREAD_S + 5)
    delays = []
    for task in tasks:
        (run,) = owner.get(f"tasks/{task['id']}/runs/")["results"]
        (proposal,) = run["actions"]
        assert (run["state"], proposal["state"]) == ("waiting", "proposed"), run
        delay = datetime.fromisoformat(proposal["created_at"]) - datetime.fromisoformat(run["due_at"])
        delays.append(delay.total_seconds() * 1000)
    return delays


def measure(folder: Path) -> Iterator[Figure]:
    with one_device(folder) as (owner, device):
        delays = _delays_ms(owner, device)
    yield Figure(f"median of {len(delays)}", median(delays), "ms")
    yield Figure("p95", p95(delays), "ms", at_most=2000)
