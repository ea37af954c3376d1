"""From a typed path to an open file, with nothing in between that could lead out of reach."""

import errno
import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_agent.evidence.reach import (
    HARD_LINKED,
    PRIVATE,
    Reach,
    ReadError,
    file_refusal,
    holds_marker,
    opened,
    resolved,
)
from edge_agent.protocol.terms import DeviceReason

# How much of a file is read, and the largest that is edited.
MAX_FILE_BYTES = 8 << 20


class Unfit(Exception):
    """What is at the path is not what the operation needs. The text is for the person."""


def located(path: str, reach: Reach, *, writing: bool = False) -> Path:
    """Where the path leads. From here on no link is followed, so that this answer stays true."""
    real = resolved(path)
    if refused := file_refusal(real, reach, writing=writing):
        raise ReadError(DeviceReason.POLICY, refused)
    return real


@contextmanager
def folder_at(real: Path, flags: int = 0) -> Iterator[int]:
    with opened(real, os.O_DIRECTORY | flags) as folder:
        if holds_marker(folder):
            raise ReadError(DeviceReason.POLICY, PRIVATE)
        yield folder


@contextmanager
def file_in(folder: int, name: str) -> Iterator[tuple[int, os.stat_result]]:
    """A regular file that has no other name."""
    # A bare handle first, since really opening a device or a pipe can have effects.
    handle = os.open(name or ".", os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
    try:
        status = os.fstat(handle)
        if not stat.S_ISREG(status.st_mode):
            raise Unfit("That is a folder." if stat.S_ISDIR(status.st_mode) else "That is not a regular file.")
        if status.st_nlink > 1:
            raise ReadError(DeviceReason.POLICY, HARD_LINKED)
        descriptor = os.open(f"/proc/self/fd/{handle}", os.O_RDONLY | os.O_NONBLOCK)
    finally:
        os.close(handle)
    try:
        yield descriptor, status
    finally:
        os.close(descriptor)


def require_writable(file: int, path: str) -> None:
    """A rename asks only the folder, and would get round a file that was made read-only."""
    if not os.access(f"/proc/self/fd/{file}", os.W_OK):
        raise Unfit(f"The agent's user may not write to {path}.")


def sync_folder(folder: int) -> None:
    try:
        os.fsync(folder)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Not every file system syncs folders.
            raise


def content_of(descriptor: int) -> bytes:
    """One byte more than MAX_FILE_BYTES shows that the file goes on."""
    with open(descriptor, "rb", closefd=False) as file:
        return file.read(MAX_FILE_BYTES + 1)


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:8192]


def version_of(status: os.stat_result) -> str:
    """From the inode alone, so it says nothing of a secret in the file. No program can set ctime back."""
    facts = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def printable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def in_words(error: OSError | Unfit, path: str) -> str:
    match error:
        case Unfit():
            return str(error)
        case FileNotFoundError():
            return f"There is no {path}."
        case NotADirectoryError():
            return f"{path} is not a folder, or lies under something that is not one."
        case PermissionError():
            return f"The agent's user has no permission for {path}."
    return f"{path}: {error.strerror or error}."
