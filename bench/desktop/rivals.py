"""The three remote desktops, each with a screen of its own on which the same program runs."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.desktop.remote import HEIGHT, WIDTH
from bench.harness import RIVALS_BIN
from tests.support.stack import ROOT, Agent, Person, eventually, free_port
from tests.support.x11 import Display

OURS, X11VNC, TIGERVNC = "ours", "x11vnc", "Xtigervnc"
XVFB = ["Xvfb", "-screen", "0", f"{WIDTH}x{HEIGHT}x24"]
SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Screen(Display):
    """An X server with the remote program on it."""

    def __init__(self, server: list[str], text: Path) -> None:
        # Left to choose, a server in a private network would take the number, and the socket file, of one outside.
        taken = {path.name for path in Path("/tmp/.X11-unix").glob("X*")}
        self.name = next(f":{number}" for number in range(700, 1000) if f"X{number}" not in taken)
        self._programs = []
        argv = [*server, self.name, "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-s", "0"]
        self.server = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self.server.stdout.readline(), f"{server[0]} exited with {self.server.wait()}"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._remote = self.start(sys.executable, "-m", "bench.desktop.remote", text, cwd=ROOT, **pipes)

    def show(self, way: str) -> dict[str, float]:
        """Returns when each step of the scroll before was drawn."""
        print(way, file=self._remote.stdin, flush=True)
        return json.loads(self._remote.stdout.readline())


@dataclass(frozen=True)
class Rival:
    name: str
    screen: Screen
    port: int
    path: str
    # What serves the screen on the device, without their descendants.
    programs: list[subprocess.Popen]
    hang_up: str = "rfb.disconnect()"
    is_ready: str = "true"

    def processes(self) -> list[psutil.Process]:
        roots = [psutil.Process(program.pid) for program in (self.screen.server, *self.programs)]
        living = []
        for process in (each for root in roots for each in (root, *root.children(recursive=True))):
            with contextlib.suppress(psutil.NoSuchProcess):
                living += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        return living


@contextlib.contextmanager
def ours(owner: Person, text: Path, **config: object) -> Iterator[tuple[Rival, Agent]]:
    with Screen(XVFB, text) as screen:
        device = owner.add_device(start=False, desktop="allow", **config)
        device.env = screen.env | {name: device.env[name] for name in ("LCXL_AGENT_DIR", "HOME", "PYTHONPATH")}
        device.start()
        page = {
            "hang_up": "document.querySelector('#desktop .desktop-tools [data-disconnect]').click()",
            "is_ready": "document.querySelector('.in-control [data-gauge=path]')?.textContent === 'Direct'",
        }
        yield (
            Rival(OURS, screen, owner.manager.port, f"/devices/{device.id}/desktop/", [device.process], **page),
            device,
        )


def _listening(port: int) -> Callable[[], bool]:
    # Trying to connect would count as a viewer.
    return lambda: any(each.laddr.port == port and each.status == "LISTEN" for each in psutil.net_connections("tcp"))


def _behind_websockify(name: str, screen: Screen, vnc_port: int, *programs: subprocess.Popen) -> Rival:
    eventually(_listening(vnc_port))
    addresses = f"127.0.0.1:{(port := free_port())}", f"127.0.0.1:{vnc_port}"
    bridge = screen.start(RIVALS_BIN / "websockify", "--web", Path(__file__).parent, *addresses, **SILENT)
    eventually(_listening(port))
    return Rival(name, screen, port, "/novnc.html", [*programs, bridge])


@contextlib.contextmanager
def x11vnc(text: Path) -> Iterator[Rival]:
    with Screen(XVFB, text) as screen:
        options = ["-norc", "-forever", "-localhost", "-nopw", "-rfbport", str(port := free_port())]
        yield _behind_websockify(X11VNC, screen, port, screen.start("x11vnc", *options, **SILENT))


@contextlib.contextmanager
def tigervnc(text: Path) -> Iterator[Rival]:
    options = ["-localhost", "-SecurityTypes", "None", "-rfbport", str(port := free_port())]
    with Screen(["Xtigervnc", "-geometry", f"{WIDTH}x{HEIGHT}", "-depth", "24", *options], text) as screen:
        yield _behind_websockify(TIGERVNC, screen, port)
