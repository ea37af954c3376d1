"""What the device allows at this moment: its settings and its lock."""

from dataclasses import dataclass
from typing import Self

from edge_agent import config
from edge_agent.config import Config
from edge_agent.errors import AgentError
from edge_agent.folder import Folder


@dataclass(frozen=True)
class Policy:
    config: Config
    locked: bool
    # Why the settings can't be read. Until they can, nothing is allowed.
    problem: str | None = None

    @classmethod
    def read(cls, folder: Folder) -> Self:
        locked = folder.locked.exists()
        try:
            return cls(config.load(folder.config), locked)
        except AgentError as error:
            return cls(Config(allow_logs=False), locked, str(error))
