"""For `scan_cost`: fills a database with so many tasks, and ten past runs of each.

For each number on standard input, it then makes that many tasks due, runs every scan once and prints the time taken.
"""

import random
import sys
import time
from datetime import timedelta

import django
from django.conf import settings

django.setup()
settings.ALLOWED_HOSTS.append("testserver")

from django.core.management import call_command  # noqa: E402
from django.db import connection, transaction  # noqa: E402
from django.db.models import Model  # noqa: E402
from django.utils.timezone import now  # noqa: E402

from apps.core import jobs  # noqa: E402
from apps.devices.models import Device, Link  # noqa: E402
from apps.runs.models import Run  # noqa: E402
from apps.schedules.models import Task  # noqa: E402
from tests.support.world import World  # noqa: E402

RUNS_PER_TASK = 10
DEVICES = 10


def _copy(row: Model, count: int, **columns: str) -> None:
    """Add copies of a real row. A column's SQL may use `n`, the copy's number."""
    names = [field.column for field in row._meta.concrete_fields]
    values = ", ".join(columns.get(name, f'"{name}"') for name in names)
    quoted = ", ".join(f'"{name}"' for name in names)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("PRAGMA cache_size=-1000000")
        cursor.execute(
            f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}) "
            f"INSERT INTO {row._meta.db_table} ({quoted}) SELECT {values} FROM {row._meta.db_table}, numbers "
            f"WHERE id = '{row.pk}'"
        )
    connection.close()  # Back to the product's own cache size.


def _fill(tasks: int) -> World:
    call_command("migrate", verbosity=0)
    world = World()
    devices = [world.owner.add_device().id for _ in range(DEVICES)]
    made = world.owner.post(
        "tasks/", {"device": devices[0], "name": "Bench", "cron": "0 0 1 1 *", "template": "uptime"}
    )
    world.owner.post(f"tasks/{made['id']}/publish/")
    run = world.owner.post(f"tasks/{made['id']}/run/")
    world.owner.post(f"runs/{run['id']}/cancel/")
    on_device = f"json_extract(json_array({', '.join(map(repr, devices))}), '$[' || (n % {DEVICES}) || ']')"
    _copy(Task.objects.get(), tasks, id="printf('task_%022d', n)", device_id=on_device)
    _copy(
        Run.objects.get(),
        tasks * RUNS_PER_TASK,
        id="printf('run_%022d', n)",
        task_id=f"printf('task_%022d', (n - 1) / {RUNS_PER_TASK} + 1)",
        trigger="'schedule'",
        due_at=f"datetime('now', '-' || (n % {RUNS_PER_TASK} + 1) || ' days')",
    )
    forever = now() + timedelta(days=1)
    Link.objects.update(lease_until=forever)
    Device.objects.update(online_until=forever)
    return world


def main(tasks: int) -> None:
    world = _fill(tasks)
    unused = random.Random(1).sample(range(1, tasks + 1), tasks)
    for line in sys.stdin:
        due = [f"task_{unused.pop():022d}" for _ in range(int(line))]
        Task.objects.filter(pk__in=due).update(next_due_at=now())
        start = time.perf_counter()
        for scan in jobs.SCANS.values():
            scan.run()
        elapsed = time.perf_counter() - start
        started = list(Run.objects.filter(task__in=due, ended_at=None, started_at__isnull=False))
        assert len(started) == len(due)
        for run in started:
            world.owner.post(f"runs/{run.id}/cancel/")
        world.work()
        print(elapsed * 1000, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
