"""Frames, bits, sharpness and latency while the text scrolls."""

import math
import time
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from bench.desktop import wire
from bench.desktop.remote import HEIGHT, STAMP, STEP_ROWS, TEXT_ROWS, WIDTH
from bench.desktop.rivals import OURS, Rival
from bench.desktop.viewer import Stage
from bench.harness import Figure

LEAD_IN_S, TIMED_S = 1.5, 5
SNAPSHOTS, STRIP_ROWS, TORN_STEPS = 3, 60, 4
# Left out of every picture, since in ours the sign that someone is connected covers text there.
SIGN_ROWS = 120
TARGET_MBIT_PER_S, TARGET_PERCENT, READABLE_DB = 5, 50, 30


class Result(NamedTuple):
    fps: float
    mbit_per_s: float
    latency_ms: float
    psnr_db: float


def _psnr(picture: bytes, text: bytes, step: int) -> float:
    """Each strip is held against the nearby step that suits it best, so that a torn picture counts as readable."""
    squares, text = [], text + text[: HEIGHT * WIDTH]
    for top in range(SIGN_ROWS, HEIGHT, STRIP_ROWS):
        if top - STAMP.height < STAMP.y < top + STRIP_ROWS:
            continue
        strip = picture[top * WIDTH : (top + STRIP_ROWS) * WIDTH]
        rows = ((near * STEP_ROWS + top) % TEXT_ROWS for near in range(step - TORN_STEPS, step + TORN_STEPS + 1))
        sources = (text[row * WIDTH : (row + STRIP_ROWS) * WIDTH] for row in rows)
        source = min(sources, key=lambda each: math.dist(strip[::61], each[::61]))
        squares.append(math.dist(strip, source) ** 2 / len(strip))
    return 10 * math.log10(255**2 * len(squares) / sum(squares)) if any(squares) else math.inf


def _scroll(stage: Stage, rival: Rival, way: str, loss: float) -> Result:
    viewer = stage.viewer
    with viewer.connected(rival, settle_s=0.5):
        with wire.watched(rival.port, loss) as count:
            rival.screen.show(way)
            time.sleep(LEAD_IN_S)
            before, start = count(), time.perf_counter()
            shown = viewer.ask(f"probe.follow({TIMED_S * 1000})")
            mbit_per_s = (count() - before) * 8e-6 / (time.perf_counter() - start)
            steps = []
            for _ in range(SNAPSHOTS):
                time.sleep(0.1)
                steps.append(viewer.ask(f"probe.snapshot({WIDTH}, {HEIGHT})"))
            drawn = rival.screen.show("still")
        psnr_db = median(_psnr(viewer.grey(index, HEIGHT), stage.text, step) for index, step in enumerate(steps))
    ages_ms = [at_ms - drawn[step] * 1000 for step, at_ms in shown.items()]
    return Result(len(shown) / TIMED_S, mbit_per_s, median(ages_ms or [math.inf]), psnr_db)


def compare(stage: Stage, way: str, *, loss: float, target_fps: int) -> Iterator[Figure]:
    """Under loss, only the frame rate has a target."""
    title = f"{way}, {loss:.0%} loss" if loss else way
    results = {rival.name: _scroll(stage, rival, way, loss) for rival in stage.rivals}
    for name, result in results.items():
        held = name == OURS and not loss
        yield Figure(f"{title}, {name}", result.fps, "fps", at_least=target_fps if name == OURS else None)
        yield Figure("  on the wire", result.mbit_per_s, "Mbit/s", TARGET_MBIT_PER_S if held else None)
        yield Figure("  PSNR", result.psnr_db, "dB", at_least=READABLE_DB if held else None)
        yield Figure("  latency, median", result.latency_ms, "ms")
    share = results.pop(OURS).latency_ms / min(result.latency_ms for result in results.values())
    yield Figure("our latency over the best peer's", 100 * share, "%", None if loss else TARGET_PERCENT)
