"""A 1080p screen full of scrolling text, beside noVNC."""

from collections.abc import Iterator
from pathlib import Path

from bench.desktop.scrolling import compare
from bench.desktop.viewer import staged
from bench.desktop.wire import in_private_network, use_ethernet_packets
from bench.harness import Figure


def _measure(folder: Path) -> Iterator[Figure]:
    use_ethernet_packets()
    with staged(folder) as stage:
        for way in ("repainted", "moved"):
            yield from compare(stage, way, loss=0, target_fps=28)


def measure(folder: Path) -> Iterator[Figure]:
    return in_private_network(_measure, folder)
