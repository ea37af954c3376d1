"""An agent as the install line leaves it, with this Python's libraries, and a Manager that serves wheels."""

import hashlib
import io
import json
import socket
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from apps.devices import agent_wheel
from edge_agent import host
from edge_agent.protocol import RELEASE, frames
from edge_agent.protocol.signatures import Purpose, sign
from tests.support.scripted_manager import WRAPPER, Device, ScriptedManager, new_id

OLD_BUILD = "0" * 64


def wheel_with(**additions):
    """The Manager's wheel, with code added at the end of these modules of the agent."""
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(agent_wheel.content())) as source, zipfile.ZipFile(changed, "w") as target:
        for name in source.namelist():
            more = additions.get(name.removeprefix("edge_agent/").removesuffix(".py"), "")
            target.writestr(name, source.read(name) + f"\n{more}".encode() * bool(more))
    return changed.getvalue()


def lay_out(base, wheel, build):
    """An environment with the wheel in it, made without pip."""
    venv.create(base, symlinks=True)
    libraries = base / Path(sysconfig.get_path("purelib")).relative_to(sys.prefix)
    (libraries / "borrowed.pth").write_text(f"{sysconfig.get_path('purelib')}\n")
    zipfile.ZipFile(io.BytesIO(wheel)).extractall(libraries)
    command = base / "bin" / "lcxl-agent"
    command.write_text(f"#!{base}/bin/python\nfrom edge_agent.cli import main\nraise SystemExit(main())\n")
    command.chmod(0o755)
    (base / "wheel.sha256").write_text(f"{build}\n")


class WheelManager(ScriptedManager):
    wheel = None

    def _accept(self, sock, address, server):
        if sock.recv(12, socket.MSG_PEEK) != b"GET /install":
            super()._accept(sock, address, server)
            return
        sock.recv(1 << 16)
        sock.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + self.wheel if self.wheel else b"HTTP/1.0 404 Not Found\r\n\r\n")


class InstalledDevice(Device):
    def __init__(self, manager, base):
        super().__init__(manager, base)
        self.program = base / "program"
        lay_out(self.program / "agent-venv", agent_wheel.content(), OLD_BUILD)
        self.python, self.command = (self.program / "agent-venv" / "bin" / name for name in ("python", "lcxl-agent"))
        del self.env["PYTHONPATH"]
        self.env |= {"PIP_NO_INDEX": "1"}

    def shares(self, wheel):
        """As if another agent of this program ran that version, so that an update to it has nothing to install."""
        build = hashlib.sha256(wheel).hexdigest()
        lay_out(self.program / "releases" / build[:16], wheel, build)
        return host.shared(self.program / "releases" / build[:16] / "in-use.lock")

    def spawn(self, *faults):
        with self.output.open("ab") as output:
            argv = [self.python, WRAPPER, *faults] if faults else [self.command, "run"]
            self.process = subprocess.Popen(argv, env=self.env, cwd="/", stdout=output, stderr=output)


def offer(link, wheel, /, *, key=None, **changes):
    """The update's id, and its frame."""
    seal = {
        "update": new_id("upd"),
        "device": link.hello.device,
        "link": link.id,
        "release": RELEASE,
        "sha256": hashlib.sha256(wheel).hexdigest(),
        "not_after_ms": 10**9,
    } | changes
    text = json.dumps(seal)
    return seal["update"], frames.Update(seal=text, signature=sign(key or link.manager.key, Purpose.UPDATE, text))
