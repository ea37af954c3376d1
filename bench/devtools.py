"""Chromium with nothing listening in. Playwright has every WebSocket message copied to it, which slows an upload."""

import contextlib
import itertools
import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
from websockets.sync.client import ClientConnection, connect

from tests.support.browser import DESKTOP, QUIET
from tests.support.stack import eventually

PATIENCE_S = 600


class Tab:
    def __init__(self, socket: ClientConnection, pid: int) -> None:
        self._socket, self._pid, self._numbers = socket, pid, itertools.count(1)
        self._session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)

    def call(self, method: str, **params: Any) -> Any:
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params} | self._session))
        while (reply := json.loads(self._socket.recv(PATIENCE_S))).get("id") != number:
            pass
        assert "result" in reply, reply
        return reply["result"]

    def evaluate(self, expression: str) -> Any:
        """Its value, or for an element a handle."""
        reply = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, userGesture=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value", reply["result"].get("objectId"))

    def processes(self) -> list[psutil.Process]:
        return [(browser := psutil.Process(self._pid)), *browser.children(recursive=True)]


@contextlib.contextmanager
def plain_chromium(profile: Path) -> Iterator[Tab]:
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))))
    flags = ["--headless", "--no-sandbox", "--no-first-run", "--window-size={width},{height}".format(**DESKTOP)]
    argv = [program, *flags, *QUIET, "--remote-debugging-port=0", f"--user-data-dir={profile}", "about:blank"]
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        address = profile / "DevToolsActivePort"
        eventually(lambda: address.exists() and len(address.read_text().split()) == 2, 90)
        with connect("ws://127.0.0.1:{}{}".format(*address.read_text().split()), proxy=None) as socket:
            yield Tab(socket, process.pid)
    finally:
        children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        process.wait(30)
        psutil.wait_procs(children, 5)  # They still write to the profile.
