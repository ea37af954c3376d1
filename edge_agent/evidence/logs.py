"""The journal and log files."""

import os
import stat

from edge_agent.evidence.programs import run
from edge_agent.evidence.reach import HARD_LINKED, Reach, ReadError, log_refusal, opened, resolved
from edge_agent.evidence.release import Guarded
from edge_agent.evidence.tail import LEAD_IN_LINES, last_lines
from edge_agent.files.secrecy import is_secret
from edge_agent.protocol.evidence import Logs, RecentLogsInput
from edge_agent.protocol.terms import DeviceReason

USUAL_FILES = ("/var/log/syslog", "/var/log/messages")
# How far back a read goes, without and with `contains`.
WINDOW_BYTES, SEARCH_BYTES = 1 << 20, 4 << 20
SEARCH_ENTRIES = 20_000


def recent_logs(given: RecentLogsInput, reach: Reach, redactor: Guarded) -> Logs:
    if given.path:
        return _file(given.path, given, reach, redactor)
    journal = _journal(given, redactor)
    if journal.unavailable and not given.unit:
        for path in USUAL_FILES:
            if resolved(path).exists():
                return _file(path, given, reach, redactor)
        return Logs(
            source="journal", unavailable=f"{journal.unavailable} There is no {' or '.join(USUAL_FILES)} either."
        )
    return journal


def _journal(given: RecentLogsInput, redactor: Guarded) -> Logs:
    source = f"journal of {given.unit}" if given.unit else "journal"
    entries = SEARCH_ENTRIES if given.contains else given.lines + LEAD_IN_LINES
    unit = [f"--unit={given.unit}"] if given.unit else []
    ran = run(["journalctl", "--no-pager", "--output=short-iso", f"--lines={entries}", *unit])
    if ran is None:
        return Logs(source=source, unavailable="This machine has no systemd journal.")
    # Lines such as `-- No entries --` and `-- Boot … --` are journalctl's own.
    lines = [line for line in ran.output.split("\n") if line and not line.startswith("-- ")]
    if not ran.ok or not lines:
        problem = "The journal has no entries that the agent can read" if ran.ok else "The journal could not be read"
        return Logs(
            source=source, unavailable=f"{problem}{f' for {given.unit}' if given.unit else ''}. {ran.errors}".strip()
        )
    if "not seeing messages from" in ran.errors:
        source += " (only the entries of the agent's own user, who is not in the systemd-journal group)"
    more = ran.cut or len(lines) >= entries
    return last_lines(source, "\n".join(lines), redactor, count=given.lines, contains=given.contains, more=more)


def _file(path: str, given: RecentLogsInput, reach: Reach, redactor: Guarded) -> Logs:
    real = resolved(path)
    if refused := log_refusal(real, reach):
        raise ReadError(DeviceReason.POLICY, refused)
    size = SEARCH_BYTES if given.contains else WINDOW_BYTES
    not_a_file = Logs(source=path, unavailable=f"{path} is not a regular file.")
    try:
        # Asked before opening too, since opening a device or a pipe can have effects.
        if not stat.S_ISREG(real.lstat().st_mode):
            return not_a_file
        with opened(real) as descriptor:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                return not_a_file
            if status.st_nlink > 1:
                raise ReadError(DeviceReason.POLICY, HARD_LINKED)
            head = os.pread(descriptor, 65_536, 0)
            if head.startswith((b"\x1f\x8b", b"\xfd7zX", b"\x28\xb5\x2f\xfd", b"LPKS")):
                return Logs(source=path, unavailable=f"{path} is compressed or binary, and can't be read as lines.")
            start = max(0, status.st_size - size)
            window = os.pread(descriptor, size, start)
    except (FileNotFoundError, NotADirectoryError):
        return Logs(source=path, unavailable=f"There is no file {path}.")
    except PermissionError:
        return Logs(source=path, unavailable=f"The agent's user may not read {path}.")
    except OSError as error:
        return Logs(source=path, unavailable=f"{path} could not be read: {error.strerror}.")
    if start:
        # Half a line may be a secret without the name that gives it away.
        window = window.partition(b"\n")[2]
        if not window:
            return Logs(
                source=path, unavailable=f"The last line of {path} is over {size >> 20} MiB long.", truncated=True
            )
    text = window.decode(errors="replace")
    logs = last_lines(path, text, redactor, count=given.lines, contains=given.contains, more=start > 0)
    return logs.model_copy(update={"secret": is_secret(path, str(real), content=head)})
