"""The first picture of a 1080p screen beside noVNC, and memory over 20 connections."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

from bench.desktop.rivals import OURS
from bench.desktop.viewer import staged
from bench.desktop.wire import in_private_network
from bench.harness import Figure

CONNECTS, PEER_EVERY = 20, 4
TARGET_MS, WORST_MS = 1500, 2000
# What counts as level: the most that the last five connections may take above the five before them.
GROWTH_MB = 2


def _measure(folder: Path) -> Iterator[Figure]:
    first_ms, sizes = defaultdict(list), defaultdict(list)
    with staged(folder) as stage:
        lasting = {"agent": stage.device.process.pid, "Manager": stage.owner.manager.process.pid}
        for number in range(CONNECTS):
            for rival in stage.rivals[: 1 if number % PEER_EVERY else None]:
                with stage.viewer.connected(rival, settle_s=0) as elapsed_ms:
                    first_ms[rival.name].append(elapsed_ms)
            for part, pid in lasting.items():
                sizes[part].append(psutil.Process(pid).memory_info().rss / 1e6)
        for name, samples in first_ms.items():
            targets = (TARGET_MS, WORST_MS) if name == OURS else (None, None)
            yield Figure(f"first frame, {name}, median of {len(samples)}", median(samples), "ms", targets[0])
            yield Figure("  worst", max(samples), "ms", targets[1])
        for part, size in sizes.items():
            yield Figure(f"RSS of the {part} after the first", size[0], "MB")
            yield Figure("  after the last", size[-1], "MB")
            yield Figure("  last five above the five before", median(size[-5:]) - median(size[-10:-5]), "MB", GROWTH_MB)


def measure(folder: Path) -> Iterator[Figure]:
    return in_private_network(_measure, folder)
