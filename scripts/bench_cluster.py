"""The `due_runs` benchmark on a cluster: two Daphnes, two workers and two beats, with PostgreSQL and Redis."""

import contextlib
import io
import os
import tempfile
from pathlib import Path
from statistics import median

from bench.cases import due_runs
from bench.harness import Figure, p95
from tests.cluster.processes import Cluster
from tests.support.services import PostgreSQL, Redis

with (
    contextlib.redirect_stdout(io.StringIO()),
    tempfile.TemporaryDirectory(prefix="lcxl-bench-") as folder,
    PostgreSQL() as postgresql,
    Redis() as redis,
    Cluster(Path(folder), postgresql, redis) as cluster,
):
    del cluster.settings["LCXL_DATABASE_POOL"]
    cluster.start_in_full(job_threads=64)
    results = []
    for count in (20, due_runs.TASKS):
        due_runs.TASKS, due_runs.LEAD_S = count, count * 3 // 10
        results.append(due_runs._delays_ms(cluster.owner, cluster.device))
print(f"{due_runs.__doc__} ({os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f})")
for delays in results:
    print(" ", Figure(f"median of {len(delays)}, {len(delays) // 2} due at once", median(delays), "ms"))
    print(" ", Figure("p95", p95(delays), "ms", at_most=2000))
