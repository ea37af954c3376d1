"""Runs another program for its output, within a time limit and a size limit."""

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass

from edge_agent.evidence.reach import ReadError
from edge_agent.protocol.terms import DeviceReason

TIME_LIMIT_S = 10.0
OUTPUT_LIMIT_BYTES = 4 << 20
_PLAIN = {"LC_ALL": "C.UTF-8", "SYSTEMD_COLORS": "0", "SYSTEMD_URLIFY": "0", "NO_COLOR": "1"}


@dataclass(frozen=True)
class Ran:
    ok: bool
    output: str
    errors: str
    # Only the end of the output was kept, from the start of a line.
    cut: bool


def run(argv: Sequence[str], *, merge: bool = False) -> Ran | None:
    """None if the program isn't installed. With `merge`, both streams are output, in the order written."""
    try:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge else subprocess.PIPE,
            env=os.environ | _PLAIN,
            start_new_session=True,
        )
    except FileNotFoundError:
        return None
    deadline = time.monotonic() + TIME_LIMIT_S
    output, errors = bytearray(), bytearray()
    with process, selectors.DefaultSelector() as selector:
        try:
            for pipe, kept in ((process.stdout, output), (process.stderr, errors)):
                if pipe:
                    selector.register(pipe, selectors.EVENT_READ, kept)
            while selector.get_map():
                if time.monotonic() >= deadline:
                    raise subprocess.TimeoutExpired(argv, TIME_LIMIT_S)
                for key, _ in selector.select(deadline - time.monotonic()):
                    if chunk := os.read(key.fd, 1 << 16):
                        key.data.extend(chunk)
                        del key.data[: -OUTPUT_LIMIT_BYTES - 1]
                    else:
                        selector.unregister(key.fileobj)
            process.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise ReadError(DeviceReason.READ_ERROR, f"{argv[0]} did not finish within {TIME_LIMIT_S:g} s.") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    return Ran(process.returncode == 0, _whole_lines(output), _whole_lines(errors), len(output) > OUTPUT_LIMIT_BYTES)


def _whole_lines(kept: bytearray) -> str:
    # Half a line may be a secret without the name that gives it away.
    return (kept.partition(b"\n")[2] if len(kept) > OUTPUT_LIMIT_BYTES else kept).decode(errors="replace")
