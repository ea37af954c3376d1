"""What the device's policy lets a read see."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edge_agent.protocol import PRIVATE_MARKER
from edge_agent.protocol.base import Strict
from edge_agent.protocol.evidence import DiskUsageInput, RecentLogsInput
from edge_agent.protocol.terms import DeviceReason

LOG_FOLDER = "/var/log"
PRIVATE = "That path is in a folder of the agent's or the Manager's own, which no read may enter."


class ReadError(Exception):
    def __init__(self, reason: DeviceReason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


@dataclass(frozen=True)
class Reach:
    allow_logs: bool
    read_roots: Sequence[str] = ()


def refusal(op: str, given: Strict, reach: Reach) -> str | None:
    """Why this device's policy forbids the read, or None."""
    if op in ("recent_logs", "container_logs") and not reach.allow_logs:
        return "This device doesn't share its logs. To allow it, run there: lcxl-agent config set allow_logs true"
    if isinstance(given, RecentLogsInput) and given.path:
        return log_refusal(resolved(given.path), reach)
    if isinstance(given, DiskUsageInput) and is_private(resolved(given.path)):
        return PRIVATE
    return None


def log_refusal(real: Path, reach: Reach) -> str | None:
    if is_private(real):
        return PRIVATE
    if any(real.is_relative_to(resolved(root)) for root in (LOG_FOLDER, *reach.read_roots)):
        return None
    return (
        f"That file, once links are followed, is outside {LOG_FOLDER} and this device's readable folders. "
        "To allow it, add its folder there with: lcxl-agent config set read_roots FOLDER"
    )


def resolved(path: str) -> Path:
    return Path(os.path.realpath(path))


def is_private(real: Path) -> bool:
    return any(os.path.lexists(folder / PRIVATE_MARKER) for folder in (real, *real.parents))


@contextmanager
def opened(real: Path, flags: int = 0) -> Iterator[int]:
    """Open a resolved path one step at a time, so that a link swapped in since the check is an error."""
    step = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open("/", step)
    try:
        for part in real.parts[1:-1]:
            inner = os.open(part, step, dir_fd=folder)
            os.close(folder)
            folder = inner
            if holds_marker(folder):
                raise ReadError(DeviceReason.POLICY, PRIVATE)
        flags |= os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        descriptor = os.open(real.name or ".", flags, dir_fd=folder)
    finally:
        os.close(folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def holds_marker(folder: int) -> bool:
    try:
        os.lstat(PRIVATE_MARKER, dir_fd=folder)
    except FileNotFoundError:
        return False
    return True
