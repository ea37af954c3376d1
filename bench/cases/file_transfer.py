"""A 1 GB file up and down through Chromium: speed, and peak memory beside that for a small file."""

import contextlib
import hashlib
import json
import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from bench.devtools import Tab, plain_chromium
from bench.harness import Figure, one_device
from tests.support.files_page import connection_processes, wire
from tests.support.stack import Agent, Person, eventually

SMALL_BYTES, LARGE_BYTES = 10_000_000, 1_000_000_000
TARGET_MB_PER_S = 10
# What counts as flat: the most that a peak may rise for a file a hundred times as large.
GROWTH_MB = {"Manager": 25, "device": 25, "browser": 100}
_ROW = "document.querySelector('#transfers li')"


def make_file(path: Path, size: int = LARGE_BYTES) -> Path:
    with path.open("wb") as file:
        for start in range(0, size, 1 << 20):
            file.write(os.urandom(min(1 << 20, size - start)))
        os.fsync(file.fileno())
    return path


class Transfers:
    """The files page, with one transfer at a time.

    The browser does the work, so a `start_` method returns as soon as it has begun. Another benchmark can measure for
    as long as `running` holds, and then `finish` or `cancel`.
    """

    def __init__(self, tab: Tab, saved: Path) -> None:
        self.tab, self.saved = tab, saved

    def _until(self, expression: str) -> Any:
        poll = f"const timer = setInterval(() => ({expression}) && (clearInterval(timer), done({expression})), 50)"
        return self.tab.evaluate(f"new Promise((done) => {{ {poll} }})")

    def start_upload(self, source: Path) -> None:
        """Nothing of its name may be on the device yet."""
        field = self.tab.evaluate("document.getElementById('pick-files')")
        self.tab.call("DOM.setFileInputFiles", objectId=field, files=[str(source)])
        self._until(_ROW)

    def start_download(self, name: str) -> None:
        """Into the folder `saved`."""
        self.tab.evaluate("document.getElementById('refresh').click()")
        entry = f"[...document.querySelectorAll('#entries .name')].find((it) => it.textContent === {json.dumps(name)})"
        self._until(entry)
        self.tab.evaluate(f"{entry}.click()")
        self._until(_ROW)

    @property
    def running(self) -> bool:
        return bool(self.tab.evaluate(f"{_ROW} !== null && !{_ROW}.dataset.ended"))

    def finish(self) -> str:
        """Waits for the end, and returns what the page says of it."""
        said: str = self._until(f"{_ROW}.dataset.ended && {_ROW}.innerText")
        self.tab.evaluate("document.getElementById('clear-transfers').click()")
        return said

    def cancel(self) -> None:
        if self.running:
            self.tab.evaluate(f"{_ROW}.querySelector('[data-part=cancel]').click()")
        self.finish()


@contextlib.contextmanager
def files_in_chromium(owner: Person, device: Agent, root: Path, scratch: Path) -> Iterator[Transfers]:
    """In a Chromium of its own. The device must have `files` on `allow`, and `root` in `write_roots`."""
    own, url = Path(tempfile.mkdtemp(dir=scratch)), owner.manager.url
    with plain_chromium(own / "profile") as tab:
        for name, value in owner.http.cookies.items():
            tab.call("Network.setCookie", name=name, value=value, url=url)
        tab.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(own / "saved"))
        tab.call("Page.navigate", url=f"{url}/devices/{device.id}/files/#{wire(root)}")
        eventually(lambda: tab.evaluate("document.getElementById('files')?.dataset.view") == "folder")
        yield Transfers(tab, own / "saved")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _peak_mb(processes: list[psutil.Process]) -> float:
    """The kernel's own high-water marks, summed, which are then reset."""
    total_kib = 0
    for process in processes:
        folder = Path(f"/proc/{process.pid}")
        try:
            found = re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text())
            (folder / "clear_refs").write_text("5")
        except (FileNotFoundError, ProcessLookupError):
            continue
        total_kib += int(found[1]) if found else 0
    return total_kib * 1024 / 1e6


def _peaks(transfers: Transfers, device: Agent) -> dict[str, float]:
    return {
        "Manager": _peak_mb([psutil.Process(device.manager.process.pid)]),
        "device": _peak_mb(connection_processes(device)),
        "browser": _peak_mb(transfers.tab.processes()),
    }


def _there_and_back(transfers: Transfers, source: Path, device: Agent) -> Iterator[tuple[str, float, dict[str, float]]]:
    """For each direction, the seconds that it took and the peaks of memory."""
    digest, saved = _sha256(source), transfers.saved / source.name
    for direction in ("upload", "download"):
        _peaks(transfers, device)
        start = time.perf_counter()
        if direction == "upload":
            transfers.start_upload(source)
        else:
            transfers.start_download(source.name)
        said = transfers.finish()
        assert digest in said, said
        if direction == "download":
            eventually(saved.exists)  # It has another name until the browser holds it complete.
        yield direction, time.perf_counter() - start, _peaks(transfers, device)
    assert _sha256(saved) == digest


def _figures(transfers: Transfers, device: Agent, small: Path, large: Path) -> Iterator[Figure]:
    before = {direction: peaks for direction, _, peaks in _there_and_back(transfers, small, device)}
    for direction, seconds, peaks in _there_and_back(transfers, large, device):
        yield Figure(f"{direction} of 1 GB", LARGE_BYTES / 1e6 / seconds, "MB/s", at_least=TARGET_MB_PER_S)
        for part, peak in peaks.items():
            yield Figure(f"  peak RSS, {part}", peak, "MB")
            yield Figure("    above that for 10 MB", peak - before[direction][part], "MB", GROWTH_MB[part])


def measure(folder: Path) -> Iterator[Figure]:
    (root := folder / "root").mkdir()
    small, large = make_file(folder / "small", SMALL_BYTES), make_file(folder / "large")
    with one_device(folder) as (owner, device):
        device.configure(files="allow", write_roots=[str(root)])
        with files_in_chromium(owner, device, root, folder) as transfers:
            yield from _figures(transfers, device, small, large)
