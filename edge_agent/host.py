"""What the daemon and the command line need of the operating system. This is the Linux form."""

import ctypes
import fcntl
import os
import pwd
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NoReturn

from edge_agent.folder import open_private
from edge_agent.supervisor import CONTROL, MARKER_VARIABLE, PROCESS_TAG, system

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin"
# What a command needs to find the user's own services and time zone. Nothing else of the agent's environment passes.
_INHERITED = ("TZ", "XDG_RUNTIME_DIR")
CONNECTION_MODULE = "edge_agent.connections"


@contextmanager
def exclusive(path: Path, patience_s: float = 60) -> Iterator[None]:
    """Hold a lock that the kernel frees when this process dies. Raises BlockingIOError."""
    descriptor = open_private(path, os.O_RDWR | os.O_CREAT)
    try:
        deadline = time.monotonic() + patience_s
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def shared(path: Path) -> Iterator[None]:
    """Like `exclusive`, for any number of holders at once."""
    with open(path, "a", opener=open_private) as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def is_shared(path: Path) -> bool:
    try:
        with exclusive(path, patience_s=0):
            return False
    except BlockingIOError:
        return True


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def keep_heap_small() -> None:
    """Left alone, glibc gives each thread a heap, and stops returning large blocks once it has seen one freed."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 512 << 10)


def return_free_memory() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # musl has none, and needs none.
        trim(0)


def die_with_parent() -> None:
    """For a child, between its fork and its exec."""
    system.die_with_parent()


def flush_disk(path: Path) -> None:
    """Make all that was written to this file system outlast a loss of power."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), "cannot flush the disk")
    finally:
        os.close(descriptor)


def become(argv: list[str], environment: dict[str, str]) -> NoReturn:
    """Run another program as this very process, so that whatever started it goes on watching it."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:  # The next program would not know of them.
            pass
    os.execve(argv[0], argv, environment)


@cache
def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def user_name(uid: int | None = None) -> str:
    uid = os.geteuid() if uid is None else uid
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:  # A container may run under a number that has no name.
        return str(uid)


def command_environment() -> dict[str, str]:
    home = os.path.expanduser("~")  # noqa: PTH111 (Path.home raises for a user with no name)
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "PATH": PATH,
        "HOME": home if os.path.isdir(home) else "/",  # noqa: PTH112 (Path.is_dir raises where access is denied)
        "USER": user_name(),
        "LOGNAME": user_name(),
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "NO_COLOR": "1",
        "PAGER": "cat",
        "GIT_PAGER": "cat",
        "SYSTEMD_PAGER": "cat",
        "GIT_TERMINAL_PROMPT": "0",
        "DEBIAN_FRONTEND": "noninteractive",
    }


def module_path() -> dict[str, str]:
    """Makes `python -P -m` find this very agent, wherever it is started."""
    return {"PYTHONPATH": str(Path(__file__).parents[1])}


def module_environment() -> dict[str, str]:
    """For one of the agent's modules that runs in a desktop session."""
    return {"PATH": PATH, "LANG": "C.UTF-8", "PYDANTIC_DISABLE_PLUGINS": "1"} | module_path()


def started_by_agent() -> bool:
    """A command can clear its environment, but a supervisor stays among its ancestors even if it detaches."""
    import psutil

    if MARKER_VARIABLE in os.environ:
        return True
    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error):
            arguments = ancestor.cmdline()
            supervisor = arguments[1:3] == ["-I", "-S"] and arguments[-1] == PROCESS_TAG
            if supervisor or arguments[-2:] == ["-m", CONNECTION_MODULE]:
                return True
    return False


def ask_to_stop(run: Path, request: bytes) -> bool:
    """Whether a supervisor was there to be asked."""
    try:
        descriptor = os.open(run / CONTROL, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with suppress(OSError):  # It has just ended, or has been asked many times already.
        os.write(descriptor, request)
    os.close(descriptor)
    return True


def delegated_cgroup(membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> Path | None:
    """This process's cgroup, if systemd has marked it as handed over. Being able to write to it is not enough."""
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            if line.startswith("0::/"):
                own = root / line.removeprefix("0::/")
                for mark in ("user.delegate", "trusted.delegate"):
                    with suppress(OSError):
                        if os.getxattr(own, mark) == b"1" and os.access(own / "cgroup.procs", os.W_OK):
                            return own
    return None


def end_orphans(marker: str, leader: tuple[int, int] | None, cgroup: Path | None) -> None:
    """Kill what can still be traced to a command whose supervisor died."""
    if cgroup:
        system.kill_cgroup(str(cgroup))
    # A pid may have been given to another process, so a session counts only while its leader is the same one.
    session = leader[0] if leader and system.start_time(leader[0]) == leader[1] else None
    entry = f"{MARKER_VARIABLE}={marker}".encode()
    killed: set[int] = set()
    for _ in range(10):
        found = set()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                pid = int(process.name)
                if os.getsid(pid) == session or entry in (process / "environ").read_bytes().split(b"\0"):
                    found.add(pid)
        found = (found | system.descendants(found)) - killed - {os.getpid()}
        if not found:
            return
        system.signal_all(found, signal.SIGKILL)
        killed |= found
