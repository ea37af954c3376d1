"""From a click in Chromium to its answer in the picture, on a quiet 1080p screen, beside noVNC."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median

from bench.desktop.rivals import OURS, TIGERVNC, X11VNC
from bench.desktop.viewer import staged
from bench.desktop.wire import in_private_network
from bench.harness import Figure, p95

ROUNDS, WARM_UP = 2, 2
CLICKS_PER_ROUND = {"button": 30, "dialog": 12}
TARGET_PERCENT = {X11VNC: 60, TIGERVNC: 130}


def _measure(folder: Path) -> Iterator[Figure]:
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    with staged(folder) as stage:
        for rival in stage.rivals * ROUNDS:
            with stage.viewer.connected(rival):
                for kind, count in CLICKS_PER_ROUND.items():
                    samples[kind, rival.name] += islice(stage.viewer.clicks(kind), WARM_UP, WARM_UP + count)
    for kind, count in CLICKS_PER_ROUND.items():
        for name in (OURS, *TARGET_PERCENT):
            yield Figure(f"{kind}, {name}, median of {count * ROUNDS}", median(samples[kind, name]), "ms")
            yield Figure("  p95", p95(samples[kind, name]), "ms")
        for name, target in TARGET_PERCENT.items():
            share = median(samples[kind, OURS]) / median(samples[kind, name])
            yield Figure(f"{kind}, our median over {name}'s", 100 * share, "%", at_most=target)


def measure(folder: Path) -> Iterator[Figure]:
    return in_private_network(_measure, folder)
