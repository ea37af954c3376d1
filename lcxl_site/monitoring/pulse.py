"""A process's sign of life, for the board and for checks from outside the process."""

import json
import logging
import threading
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from lcxl_site.monitoring.board import board

log = logging.getLogger(__name__)

EVERY_S = 2


def status_file() -> Path:
    """Where an embedded Manager, which has no Redis to tell, leaves its scans' lags for `lcxl doctor`."""
    return Path(settings.DATA_DIR) / "pulse.json"


class Pulse:
    def __init__(self, role: str) -> None:
        self._role, self._over = role, threading.Event()
        self._thread = threading.Thread(target=self._run, name="pulse", daemon=True)
        self._files: list[Path] = [*filter(None, [settings.PULSE_FILE]), *([] if settings.CLUSTER else [status_file()])]
        self._complained = False

    def start(self) -> None:
        self._beat()
        self._thread.start()

    def stop(self) -> None:
        """Returns at once. `finish` waits until the others can know."""
        self._over.set()

    def finish(self) -> None:
        self.stop()
        if self._thread.is_alive():
            self._thread.join()
        board().share()

    def _run(self) -> None:
        while not self._over.wait(EVERY_S):
            self._beat()
        for path in self._files:
            with suppress(OSError):
                path.unlink()
        board().share(self._role, leaving=True)

    def _beat(self) -> None:
        board().share(self._role)
        reading = None if settings.CLUSTER else board().read()
        for path in self._files:
            try:
                draft = path.with_name(f"{path.name}.new")
                draft.write_text(json.dumps(reading.scan_lags() if reading else {}))
                draft.replace(path)
            except OSError as error:
                if not self._complained:
                    log.warning("Can't write %s: %s", path, error.strerror)
                self._complained = True
