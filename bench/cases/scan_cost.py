"""One pass of the scheduler's scans, with few tasks and with many."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.harness import Figure

SIZES = (1000, 100_000)
ROUNDS = 40


def _pass_ms(scanner: "subprocess.Popen[str]", due: int) -> float:
    assert scanner.stdin
    assert scanner.stdout
    print(due, file=scanner.stdin, flush=True)
    return float(scanner.stdout.readline())


def measure(folder: Path) -> Iterator[Figure]:
    scanners = [
        subprocess.Popen(
            [sys.executable, "-m", "bench.scanner", str(size)],
            env=os.environ | {"LCXL_DATA_DIR": str(folder / str(size)), "DJANGO_SETTINGS_MODULE": "lcxl_site.settings"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for size in SIZES
    ]
    try:
        for due in (0, 5):
            for scanner in scanners:
                _pass_ms(scanner, due)
            rounds = [[_pass_ms(scanner, due) for scanner in scanners] for _ in range(ROUNDS)]  # In turns.
            few, many = (median(times) for times in zip(*rounds, strict=True))
            yield Figure(f"{due} due, {SIZES[0]:,} tasks", few, "ms")
            yield Figure(f"{due} due, {SIZES[1]:,} tasks", many, "ms")
            yield Figure(f"{due} due, the second over the first", many / few, "x", at_most=2)
    finally:
        for scanner in scanners:
            scanner.communicate("")
