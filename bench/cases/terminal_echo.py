"""From a key press in Chromium to its echo, drawn in the terminal."""

import random
import string
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.harness import Figure, one_device, p95
from tests.support.browser import chromium, share_session, window
from tests.terminal.rig import PROMPT, use_bash

WARM_UP = 20
LINES = 5
KEYS_PER_LINE = 60
# Uneven, so that presses fall anywhere between two frames.
PAUSE_S = (0.04, 0.08)

# All three times are on the page's clock. The first is the event's own, taken before the page has heard of it.
PROBE = """
window.probe = {};
addEventListener("keydown", (event) => (probe = { pressed: event.timeStamp, done: Promise.withResolvers() }), true);
window.WebSocket = class extends WebSocket {
  constructor(...given) {
    super(...given);
    this.addEventListener("message", ({ data }) => typeof data === "string" || (probe.arrived ??= performance.now()));
  }
};
window.watch = (rows) => new MutationObserver(() => {
  if (!probe.arrived || !rows.textContent.includes(window.wanted)) return;
  const { pressed, arrived, done } = probe;
  // xterm.js changes its rows in an animation frame. A message posted there is handled once that frame is painted.
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => done.resolve([arrived - pressed, performance.now() - pressed]);
  port2.postMessage(null);
}).observe(rows, { childList: true, subtree: true });
"""


def measure(folder: Path) -> Iterator[Figure]:
    chance, samples = random.Random(1), []
    with one_device(folder) as (owner, device), chromium() as browser, window(browser, owner.manager) as page:
        device.kill()
        device.configure(terminal="allow")
        use_bash(device).start()
        share_session(page, owner)
        page.add_init_script(PROBE)
        page.goto(f"/devices/{device.id}/terminal/")
        page.locator(".xterm-rows").get_by_text(PROMPT).wait_for()
        page.evaluate("watch(document.querySelector('.xterm-rows'))")
        for count in (WARM_UP, *[KEYS_PER_LINE] * LINES):
            line = ""
            for key in chance.choices(string.ascii_lowercase, k=count):
                line += key
                page.evaluate("(text) => (window.wanted = text)", PROMPT + line)
                page.keyboard.down(key)
                time.sleep(chance.uniform(*PAUSE_S))  # The driver stays out of the way meanwhile.
                page.keyboard.up(key)
                samples.append(page.evaluate("probe.done.promise"))
            page.keyboard.press("Control+u")
            time.sleep(0.1)
    arrived, drawn = map(list, zip(*samples[WARM_UP:], strict=True))
    yield Figure(f"key to painted echo, median of {len(drawn)}", median(drawn), "ms", at_most=15)
    yield Figure("p95", p95(drawn), "ms")
    yield Figure("key to the echo's arrival in the page, median", median(arrived), "ms")
