"""The agent as a service of the operating system. Each system's form is a module that fills these two protocols."""

import sys
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from edge_agent.errors import NoService
from edge_agent.folder import Folder


class Service(Protocol):
    """One that is installed."""

    @property
    def description(self) -> str: ...

    @property
    def log_command(self) -> str: ...

    def pid(self) -> int | None:
        """Of the agent that it runs now."""

    def start(self, *, anew: bool = False) -> None:
        """Raises NoService."""

    def remove(self) -> list[str]:
        """Stops it too. Returns what was removed."""


class Installed(NamedTuple):
    service: Service
    is_new: bool
    changed: bool
    notes: list[str]


class ServiceManager(Protocol):
    def folder_of(self, user: str) -> Folder:
        """That user's agent folder, if nothing names another."""

    def find(self, folder: Folder | None) -> Service | None:
        """The service of this folder, or with None that of any."""

    def install(self, folder: Folder, command: Sequence[str], *, user: str | None, lasting: bool) -> Installed:
        """Enables it without starting it. With `lasting`, raises NoService for one that would end at logout."""


def manager() -> ServiceManager:
    if sys.platform != "linux":
        raise NoService("The agent can set itself up as a service only on Linux.")
    from edge_agent.service.systemd import Systemd

    return Systemd()
