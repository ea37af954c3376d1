"""A 1080p screen full of scrolling text with 1% of the packets lost, beside noVNC."""

from collections.abc import Iterator
from pathlib import Path

from bench.desktop.scrolling import compare
from bench.desktop.viewer import staged
from bench.desktop.wire import in_private_network, use_ethernet_packets
from bench.harness import Figure


def _measure(folder: Path) -> Iterator[Figure]:
    use_ethernet_packets()
    with staged(folder) as stage:
        yield from compare(stage, "repainted", loss=0.01, target_fps=20)


def measure(folder: Path) -> Iterator[Figure]:
    return in_private_network(_measure, folder)
