"""What became of the last update, kept for whichever version runs next."""

import logging
from typing import Self

from edge_agent.folder import Folder, write_private
from edge_agent.protocol.base import Digest
from edge_agent.protocol.upkeep import Progress, Stage, Why

log = logging.getLogger(__name__)


class Record(Progress):
    sha256: Digest

    @classmethod
    def load(cls, folder: Folder) -> Self | None:
        try:
            return cls.model_validate_json(folder.update.read_bytes())
        except (OSError, ValueError):
            return None

    @property
    def is_open(self) -> bool:
        return self.stage in (Stage.INSTALLING, Stage.TRYING)

    @property
    def progress(self) -> Progress:
        return Progress(update=self.update, stage=self.stage, why=self.why)

    def at(self, stage: Stage, why: Why | None = None) -> Self:
        return self.model_copy(update={"stage": stage.value, "why": why.value if why else ""})

    def save(self, folder: Folder) -> bool:
        log.info("Update %s: %s.", self.update, ", ".join(filter(None, (self.stage, self.why))).replace("_", " "))
        try:
            write_private(folder.update, self.model_dump_json())
        except OSError as error:
            log.error("Cannot save %s: %s.", folder.update, error.strerror)
            return False
        return True
