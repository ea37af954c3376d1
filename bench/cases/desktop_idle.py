"""The device's load while a viewer watches a still 1080p screen, beside noVNC."""

import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench.desktop.rivals import OURS, Rival
from bench.desktop.viewer import Stage, staged
from bench.desktop.wire import in_private_network
from bench.harness import Figure

# Settling covers the sharpening of the first picture.
SETTLE_S, IDLE_S, TARGET_PERCENT = 3, 5, 2


def _processor_s(processes: list[psutil.Process]) -> float:
    # The ids that clock_getcpuclockid(3) gives. What /proc shows is rounded to 10 ms for each process.
    return sum(time.clock_gettime(~process.pid << 3 | 2) for process in processes)


def _idle_percent(stage: Stage, rival: Rival) -> float:
    with stage.viewer.connected(rival, SETTLE_S):
        processes = rival.processes()
        before = _processor_s(processes)
        time.sleep(IDLE_S)
        assert set(rival.processes()) == set(processes)
        return 100 * (_processor_s(processes) - before) / IDLE_S


def _measure(folder: Path) -> Iterator[Figure]:
    with staged(folder) as stage:
        for rival in stage.rivals:
            target = TARGET_PERCENT if rival.name == OURS else None
            yield Figure(f"{rival.name}, share of a core", _idle_percent(stage, rival), "%", target)


def measure(folder: Path) -> Iterator[Figure]:
    return in_private_network(_measure, folder)
