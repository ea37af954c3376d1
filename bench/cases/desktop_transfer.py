"""Click to pixel while a 1 GB file goes to or from the same device, against the same without."""

import time
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path
from statistics import median

from bench.cases.file_transfer import files_in_chromium, make_file
from bench.desktop.viewer import staged
from bench.desktop.wire import in_private_network
from bench.harness import Figure, p95

CLICKS, WARM_UP = 40, 2
LEAD_IN_S = 0.5
TARGET_PERCENT = 200


def _measure(folder: Path) -> Iterator[Figure]:
    (root := folder / "root").mkdir()
    source = make_file(folder / "up")
    make_file(root / "down")
    with (
        staged(folder, alone=True, files="allow", write_roots=[str(root)]) as stage,
        files_in_chromium(stage.owner, stage.device, root, folder) as transfers,
        stage.viewer.connected(stage.rivals[0]),
    ):
        without = list(islice(stage.viewer.clicks("button"), WARM_UP, WARM_UP + CLICKS))
        yield Figure(f"no transfer, median of {CLICKS}", median(without), "ms")
        yield Figure("  p95", p95(without), "ms")
        starts = {
            "upload": lambda: transfers.start_upload(source),
            "download": lambda: transfers.start_download("down"),
        }
        for direction, start in starts.items():
            start()
            time.sleep(LEAD_IN_S)
            during = list(takewhile(lambda _: transfers.running, islice(stage.viewer.clicks("button"), CLICKS)))
            assert len(during) >= CLICKS // 2, transfers.finish()
            transfers.cancel()
            yield Figure(f"{direction}, median of {len(during)}", median(during), "ms")
            yield Figure("  p95", p95(during), "ms")
            yield Figure("  median over that without", 100 * median(during) / median(without), "%", TARGET_PERCENT)


def measure(folder: Path) -> Iterator[Figure]:
    return in_private_network(_measure, folder)
