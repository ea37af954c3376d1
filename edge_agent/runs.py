"""The daemon's side of commands: handing each to a supervisor, and following it, across restarts too.

The files that the two share are described in `edge_agent.supervisor`.
"""

import asyncio
import logging
import marshal
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from edge_agent import host, supervisor
from edge_agent.folder import open_private
from edge_agent.protocol.frames import Ending, Output
from edge_agent.protocol.plans import Plan
from edge_agent.protocol.terms import DeviceReason, Outcome
from edge_agent.supervisor import CONTROL, ENDING, LEADER, LIVE, MARKER_VARIABLE, PROCESS_TAG, STOP, TICKET
from edge_agent.supervisor.output import read_batch
from edge_agent.warmth import Warmth

log = logging.getLogger(__name__)

SERVER_SCRIPT = Path(supervisor.__file__).with_name("__main__.py")

NEVER_STARTED = Ending(
    outcome=Outcome.NOT_STARTED,
    reason=DeviceReason.CANNOT_START,
    detail="The agent was interrupted before it could start the command.",
)
LOST = Ending(
    outcome=Outcome.UNKNOWN,
    reason=DeviceReason.LOST_TRACK,
    detail="The command's supervisor ended without saving how it went. It may have run in part or in full.",
)


class ForkServer:
    """The warm process that supervisors are forked from. It exits when the agent closes it, or dies."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._socket.sendall(marshal.dumps(list(secrets)))
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", str(SERVER_SCRIPT), PROCESS_TAG],
                stdin=theirs.fileno(),
                # A supervisor outlives the agent, and must not hold its terminal or pipes open.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=host.command_environment(),
                start_new_session=True,
            )
        self._socket.setblocking(False)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def hand_over(self, descriptors: Sequence[int]) -> None:
        socket.send_fds(self._socket, [b"."], descriptors)

    def close(self) -> None:
        self._socket.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)


class Runs:
    def __init__(
        self,
        root: Path,
        ledger: str,
        secrets: Sequence[str],
        on_output: Callable[[Output], None],
        on_ending: Callable[[str, Ending], None],
    ) -> None:
        self._root, self._ledger, self._secrets = root, ledger, secrets
        self._on_output, self._on_ending = on_output, on_ending
        self._environment, self._cgroup = host.command_environment(), host.delegated_cgroup()
        self._followed: dict[Path, int] = {}
        self._server: ForkServer | None = None
        self._warmth = Warmth()

    @property
    def running(self) -> int:
        return len(self._followed)

    def _path(self, action: str) -> Path:
        return self._root / f"{self._ledger}.{action}"

    def _action(self, run: Path) -> str | None:
        """None for what an earlier ledger left. That is seen to its end and counted, but never reported."""
        ledger, _, action = run.name.partition(".")
        return action if ledger == self._ledger else None

    def _cgroup_of(self, run: Path) -> Path | None:
        return self._cgroup / run.name if self._cgroup else None

    def recover(self, open_commands: Collection[str]) -> None:
        """Take up what earlier lives of the agent left."""
        for run in {*self._root.glob("*.*"), *map(self._path, open_commands)}:
            try:
                self._follow(run, os.open(run / LIVE, os.O_RDONLY | os.O_NONBLOCK))
            except (FileNotFoundError, NotADirectoryError):
                self._settle(run)

    def prepare(self, action: str, plan: Plan) -> None:
        """Write the ticket. Nothing can start from it until `start`."""
        run = self._path(action)
        cgroup = self._cgroup_of(run)
        ticket = {
            "boot": host.boot_id(),
            "argv": plan.argv,
            "cwd": plan.cwd or self._environment["HOME"],
            "env": self._environment | {MARKER_VARIABLE: run.name},
            "timeout_s": plan.timeout_s,
            "output_limit_bytes": plan.output_limit_bytes,
            "cgroup": cgroup and str(cgroup),
        }
        self._root.mkdir(mode=0o700, exist_ok=True)
        run.mkdir(mode=0o700)
        os.mkfifo(run / LIVE, 0o600)
        os.mkfifo(run / CONTROL, 0o600)
        with open(run / TICKET, "wb", opener=open_private) as file:
            file.write(marshal.dumps(ticket))

    def expect(self, seconds: int) -> None:
        self._warmth.expect(seconds)
        with suppress(OSError):  # The command tries again, and reports it.
            self._warm_server()

    def _warm_server(self) -> ForkServer:
        if self._server and not self._server.is_alive:
            log.warning("The process that forks supervisors has ended. Starting another.")
            self._retire_server()
        self._server = self._server or ForkServer(self._secrets)
        return self._server

    def _retire_server(self) -> None:
        if self._server:
            self._server.close()
            self._server = None

    def rest(self) -> None:
        """Let the fork server go, once no command runs, has just run or is expected."""
        if not self._followed and not self._warmth.is_wanted:
            self._retire_server()

    def start(self, action: str) -> None:
        """Call once, after the ledger has accepted the command."""
        run = self._path(action)
        self._warmth.arrived()
        try:
            server = self._warm_server()
            with ExitStack() as ours:

                def opened(path: Path, flags: int) -> int:
                    descriptor = os.open(path, flags | os.O_NONBLOCK)
                    ours.callback(os.close, descriptor)
                    return descriptor

                shared = [opened(run, os.O_RDONLY), opened(run / LIVE, os.O_RDWR), opened(run / CONTROL, os.O_RDWR)]
                self._follow(run, os.open(run / LIVE, os.O_RDONLY | os.O_NONBLOCK))
                server.hand_over(shared)
        except OSError as error:
            log.error("Cannot hand %s to a supervisor: %s", action, error)
            if run not in self._followed:
                self._settle(run)

    def stop(self, action: str) -> None:
        for run in self._followed:
            if run.name.endswith(f".{action}"):
                host.ask_to_stop(run, STOP)

    def stop_all(self, request: bytes) -> None:
        for run in self._followed:
            host.ask_to_stop(run, request)

    def discard(self, action: str) -> None:
        """Call once the ledger holds the ending, or has not accepted the command."""
        shutil.rmtree(self._path(action), ignore_errors=True)

    def close(self) -> None:
        """Commands go on under their supervisors."""
        for run in list(self._followed):
            self._unfollow(run)
        self._retire_server()

    def _follow(self, run: Path, live: int) -> None:
        partial = b""

        def read() -> None:
            nonlocal partial
            while True:
                try:
                    data = os.read(live, 65_536)
                except BlockingIOError:
                    return
                if not data:
                    self._unfollow(run)
                    self._settle(run)
                    return
                *lines, partial = (partial + data).split(b"\n")
                for line in lines:
                    if (action := self._action(run)) and (batch := read_batch(line)):
                        self._on_output(Output(action=action, offset=batch[0], text=batch[1]))

        self._followed[run] = live
        asyncio.get_running_loop().add_reader(live, read)
        read()  # A FIFO that lost its writer before it was opened here never signals.

    def _unfollow(self, run: Path) -> None:
        live = self._followed.pop(run)
        asyncio.get_running_loop().remove_reader(live)
        os.close(live)

    def _settle(self, run: Path) -> None:
        """No supervisor has this command, and none can get it any more."""
        self._warmth.ended()
        ticket, cgroup = _load(run / TICKET), self._cgroup_of(run)
        try:
            ending = Ending.model_validate(_load(run / ENDING))
        except ValueError:
            # After a loss of power a ticket proves nothing: its removal may not have reached the disk.
            if isinstance(ticket, dict) and ticket.get("boot") == host.boot_id():
                ending = NEVER_STARTED
            else:
                ending = LOST
                leader = _load(run / LEADER)
                same_boot = isinstance(leader, tuple) and leader[0] == host.boot_id()
                host.end_orphans(run.name, leader[1:] if same_boot else None, cgroup)
        if cgroup:
            with suppress(OSError):
                cgroup.rmdir()
        if action := self._action(run):
            self._on_ending(action, ending)
        else:
            shutil.rmtree(run, ignore_errors=True)


def _load(path: Path) -> Any:
    try:
        return marshal.loads(path.read_bytes())
    except (OSError, EOFError, ValueError, TypeError):
        return None
