"""Stands in for systemctl and loginctl on a test's PATH. It records calls, and runs a unit's ExecStart as a process."""

import fcntl
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


class StandIn:
    def __init__(self, base, **settings):
        self.folder = base / "systemd"
        self.unit = self.folder / "units" / "lcxl-agent.service"
        (self.folder / "bin").mkdir(parents=True)
        for name in ("systemctl", "loginctl"):
            start = shlex.join([sys.executable, "-I", "-S", __file__, str(self.folder), name])
            (self.folder / "bin" / name).write_text(f'#!/bin/sh\nexec {start} "$@"\n')
            (self.folder / "bin" / name).chmod(0o755)
        self.env = {"PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}", "LCXL_SERVICE_DIR": str(self.unit.parent)}
        self.set(**settings)

    def set(self, *, running=True, failing=()):
        (self.folder / "settings").write_text(json.dumps({"running": running, "failing": list(failing)}))

    @property
    def pid(self):
        return _pid(self.folder)

    def changes(self):
        """The calls since it was last asked, without those that only look."""
        calls = (self.folder / "calls").read_text().splitlines()
        (self.folder / "calls").write_text("")
        return [call for call in calls if " show" not in call]


def _pid(folder):
    """The service's process holds the file's lock for as long as it lives."""
    with (folder / "pid").open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            file.seek(0)
            return int(file.read())
    return None


def _words(value):
    return [re.sub(r"\\(.)", r"\1", word).replace("%%", "%") for word in re.findall(r'"((?:\\.|[^"\\])*)"', value)]


def _start(folder):
    lines = dict(line.split("=", 1) for line in (folder / "units" / "lcxl-agent.service").open() if "=" in line)
    first, *_, last = lines["ExecStart"].split()
    argv = [first, *(word.replace("$$", "$") for word in _words(lines["ExecStart"])), last]
    env = {"PATH": os.defpath, "HOME": str(folder), "DISPLAY": ""}
    env |= dict(word.split("=", 1) for word in _words(lines["Environment"]))
    with (folder / "pid").open("w") as held, (folder / "journal").open("ab") as log:
        fcntl.flock(held, fcntl.LOCK_EX)
        process = subprocess.Popen(
            argv, env=env, cwd="/", stdout=log, stderr=log, pass_fds=[held.fileno()], start_new_session=True
        )
        held.write(str(process.pid))


def _stop(folder):
    if pid := _pid(folder):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)  # The main process alone, as with KillMode=process.
        deadline = time.monotonic() + 30
        while _pid(folder) and time.monotonic() < deadline:
            time.sleep(0.02)


def main(folder, program, *arguments):
    settings = json.loads((folder / "settings").read_text())
    arguments = [word for word in arguments if word != "--no-ask-password"]
    with (folder / "calls").open("a") as calls:
        print(program, *arguments, file=calls)
    verb = next(word for word in arguments if not word.startswith("-"))
    if not settings["running"] or verb in settings["failing"]:
        sys.exit("Not today.")
    if verb in ("restart", "disable"):
        _stop(folder)
    if verb in ("start", "restart") and not _pid(folder):
        _start(folder)
    if verb == "enable-linger":
        (folder / "linger").touch()
    if verb == "show-user":
        print("yes" if (folder / "linger").exists() else "no")
    if verb == "show":
        print("252" if "--property=Version" in arguments else _pid(folder) or 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
