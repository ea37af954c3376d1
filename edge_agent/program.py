"""The folder in which the install line put this agent, and the versions that updates have put beside it.

agent-venv/                  What the install line made.
agent-venv/bin/lcxl-agent    The command. After an update, a link to that of the version in use.
releases/DIGEST/             A virtual environment for each updated version.
install.lock                 Held by whoever changes any of this, the install line too.
"""

import os
import shutil
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from edge_agent import host
from edge_agent.folder import sync_folder

BASE, RELEASES, LOCK = "agent-venv", "releases", "install.lock"
# In each environment: the wheel's digest, then its extras. And a lock that every agent running from there shares.
STAMP, IN_USE = "wheel.sha256", "in-use.lock"
_DIGEST_CHARS, _NAME_CHARS = 64, 16


def command_in(venv: Path) -> Path:
    return venv / "bin" / "lcxl-agent"


@dataclass(frozen=True)
class Program:
    root: Path
    # The environment that this process runs from, and what was installed in it.
    venv: Path
    build: str
    extras: str

    @classmethod
    def find(cls) -> Self | None:
        """None for an agent that was installed in another way."""
        venv = Path(sys.prefix).resolve()
        root = venv.parent.parent if venv.parent.name == RELEASES else venv.parent
        if not Path(__file__).resolve().is_relative_to(venv) or not (root / BASE).is_dir():
            return None
        try:
            stamp = (venv / STAMP).read_text().strip()
        except (OSError, ValueError):
            return None
        return cls(root, venv, stamp[:_DIGEST_CHARS], stamp[_DIGEST_CHARS:])

    @property
    def command(self) -> Path:
        return command_in(self.root / BASE)

    @property
    def is_writable(self) -> bool:
        return all(os.access(folder, os.W_OK) for folder in (self.root, self.venv, self.command.parent))

    def release(self, sha256: str) -> Path:
        return self.root / RELEASES / sha256[:_NAME_CHARS]

    def changing(self) -> AbstractContextManager[None]:
        """Raises BlockingIOError while an installer or another update is at work."""
        return host.exclusive(self.root / LOCK, patience_s=0)

    def using(self) -> AbstractContextManager[None]:
        return host.shared(self.venv / IN_USE) if self.is_writable else nullcontext()

    def releases(self) -> list[Path]:
        """By their names, since the person may have chosen a folder that has `releases` of its own."""
        return sorted((self.root / RELEASES).glob("[0-9a-f]" * _NAME_CHARS))

    def is_in_use(self) -> bool:
        """Agents with different folders may share a program."""
        return any(map(_is_in_use, [self.root / BASE, *self.releases()]))

    def switch_to(self, venv: Path) -> None:
        """In one step, so that the command is always one whole version or the other."""
        draft = self.command.with_name(".lcxl-agent.new")
        draft.unlink(missing_ok=True)
        draft.symlink_to(command_in(venv))
        draft.replace(self.command)
        sync_folder(self.command.parent)

    def prune(self) -> None:
        """Remove the versions that nothing runs or would start."""
        for venv in set(self.releases()) - {self.venv, self.command.resolve().parents[1]}:
            if not _is_in_use(venv):
                shutil.rmtree(venv, ignore_errors=True)


def _is_in_use(venv: Path) -> bool:
    return (venv / IN_USE).exists() and host.is_shared(venv / IN_USE)


def own_command() -> list[str]:
    """The argv that starts `lcxl-agent`, after an update too."""
    if program := Program.find():
        return [str(program.command)]
    for script in (Path(sys.argv[0]).absolute(), Path(sys.executable).with_name("lcxl-agent")):
        if script.name == "lcxl-agent" and os.access(script, os.X_OK):
            return [str(script)]
    return [sys.executable, "-m", "edge_agent"]
