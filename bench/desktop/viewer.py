"""One Chromium tab, which connects to each remote desktop in turn and is used on all in the same way."""

import base64
import contextlib
import json
import random
import string
import textwrap
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.desktop import rivals
from bench.desktop.remote import BITS, BORDER, CELL, CLICKS, HEIGHT, LINE_ROWS, STAMP, TEXT_ROWS, WIDTH
from bench.desktop.rivals import Rival
from bench.devtools import Tab, plain_chromium
from bench.harness import one_manager
from tests.support.stack import Agent, Person, eventually

# Room for a page's own bars around a picture that isn't scaled.
WINDOW = {"width": WIDTH, "height": 1440}
COLUMNS = 212
HELD_S = 0.08
# Uneven, so that presses fall anywhere between two frames.
PAUSE_S = (0.05, 0.15)
# What fits into one message from the browser.
ROWS_AT_ONCE = 360


class Viewer:
    def __init__(self, tab: Tab) -> None:
        self.tab, self._chance, self._corner = tab, random.Random(1), (0, 0)
        stamp = {"y": STAMP.y + CELL // 2, "bits": BITS, "cell": CELL}
        source = f"{Path(__file__).with_name('probe.js').read_text()}\nprobe.begin({json.dumps(stamp)});"
        tab.call("Page.enable")
        tab.call("Page.addScriptToEvaluateOnNewDocument", source=source)
        tab.call("Browser.setWindowBounds", windowId=tab.call("Browser.getWindowForTarget")["windowId"], bounds=WINDOW)
        tab.evaluate(source)

    def ask(self, expression: str) -> Any:
        return json.loads(self.tab.evaluate(f"(async () => JSON.stringify(await ({expression}) ?? null))()"))

    def grey(self, snapshot: int, rows: int) -> bytes:
        part = f"probe.grey(probe.snapshots[{snapshot}], {{}}, {ROWS_AT_ONCE}).toBase64()"
        return b"".join(base64.b64decode(self.tab.evaluate(part.format(top))) for top in range(0, rows, ROWS_AT_ONCE))

    def typeset(self) -> bytes:
        """Full lines of random words."""
        chance, count = random.Random(1), TEXT_ROWS // LINE_ROWS
        words = ("".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(count * 40))
        lines = textwrap.wrap(" ".join(words), COLUMNS)[:count]
        self.ask(f"probe.typeset({json.dumps(lines)}, {WIDTH}, {LINE_ROWS})")
        return self.grey(0, TEXT_ROWS)

    @contextlib.contextmanager
    def connected(self, rival: Rival, settle_s: float = 1) -> Iterator[float]:
        """Gives the milliseconds from the request for the page to the first picture."""
        rival.screen.show("still")
        alone = len(rival.processes())
        self.tab.call("Page.navigate", url=f"http://127.0.0.1:{rival.port}{rival.path}")
        first_ms = self.ask("probe.first")
        eventually(lambda: self.ask(rival.is_ready))
        box = self.ask("probe.element().getBoundingClientRect()")
        assert (box["width"], box["height"]) == (WIDTH, HEIGHT), box
        assert box["bottom"] <= self.ask("innerHeight"), box
        self._corner = box["x"], box["y"]
        before, page_s, after = time.time(), self.ask("probe.now()") / 1000, time.time()
        assert before - 0.002 < page_s < after + 0.002, "The page's clock differs from the machine's."
        time.sleep(settle_s)
        yield first_ms
        assert self.ask(rival.is_ready)
        self.ask(rival.hang_up)
        if rival.name == rivals.OURS:  # websockify keeps a process for the browser's next request.
            eventually(lambda: len(rival.processes()) <= alone)
        self.tab.call("Page.navigate", url="about:blank")

    def clicks(self, kind: str) -> Iterator[float]:
        """Milliseconds from each press to its answer in the picture, without end."""
        target, answer = CLICKS[kind]
        place = {"x": self._corner[0] + target.x + 20, "y": self._corner[1] + target.y + 20}
        self.tab.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        press = place | {"button": "left", "clickCount": 1}
        while True:
            self.ask(f"probe.expectTurn({answer.x + answer.width // 2}, {answer.y + BORDER // 2})")
            time.sleep(self._chance.uniform(*PAUSE_S))
            self.tab.call("Input.dispatchMouseEvent", type="mousePressed", buttons=1, **press)
            time.sleep(HELD_S)
            self.tab.call("Input.dispatchMouseEvent", type="mouseReleased", **press)
            yield self.ask("probe.answered")


@dataclass(frozen=True)
class Stage:
    viewer: Viewer
    rivals: list[Rival]
    owner: Person
    device: Agent
    text: bytes


@contextlib.contextmanager
def staged(folder: Path, *, alone: bool = False, **config: object) -> Iterator[Stage]:
    """Ours comes first among the rivals. `config` is its device's."""
    with contextlib.ExitStack() as stack:
        viewer = Viewer(stack.enter_context(plain_chromium(folder / "profile")))
        (text := folder / "text").write_bytes(viewer.typeset())
        others = [] if alone else [stack.enter_context(start(text)) for start in (rivals.x11vnc, rivals.tigervnc)]
        owner = stack.enter_context(one_manager(folder))
        ours, device = stack.enter_context(rivals.ours(owner, text, **config))
        for name, value in owner.http.cookies.items():
            viewer.tab.call("Network.setCookie", name=name, value=value, url=owner.manager.url)
        yield Stage(viewer, [ours, *others], owner, device, text.read_bytes())
