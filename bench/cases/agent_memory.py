"""The idle agent's memory, all its processes summed."""

import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench.harness import Figure, one_device

TARGET_MB = 55
IDLE_S = 20


def _at_rest(pid: int, when: str) -> Iterator[Figure]:
    time.sleep(IDLE_S)
    daemon = psutil.Process(pid)
    sizes = [process.memory_full_info() for process in (daemon, *daemon.children(recursive=True))]
    label = f"{when}, {len(sizes)} process{'es' * (len(sizes) > 1)}"
    yield Figure(f"RSS {label}", sum(size.rss for size in sizes) / 1e6, "MB", TARGET_MB)
    yield Figure(f"PSS {label}", sum(size.pss for size in sizes) / 1e6, "MB", TARGET_MB)


def measure(folder: Path) -> Iterator[Figure]:
    with one_device(folder) as (owner, device):
        yield from _at_rest(device.process.pid, "after connecting")
        assert owner.propose(device, "system_info")["state"] == "succeeded"
        assert owner.run(device, "true")["state"] == "succeeded"
        yield from _at_rest(device.process.pid, "after a read and a command")
