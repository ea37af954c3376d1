"""Not waiting for Redis over and over while it is away."""

import logging
import time

log = logging.getLogger(__name__)

TIMEOUT_S = 0.5


class Outage:
    """Logs an outage's start and its end once each, and says when the next try is due."""

    def __init__(self, meanwhile: str, *, pause_s: float) -> None:
        self._meanwhile, self._pause_s = meanwhile, pause_s
        self._next_try: float | None = None

    def may_try(self) -> bool:
        return self._next_try is None or self._next_try <= time.monotonic()

    def failed(self, error: BaseException) -> None:
        if self._next_try is None:
            log.warning("Redis is unavailable, so %s: %s", self._meanwhile, str(error) or type(error).__name__)
        self._next_try = time.monotonic() + self._pause_s

    def over(self) -> None:
        if self._next_try is not None:
            self._next_try = None
            log.warning("Redis is back (while it was away, %s)", self._meanwhile)
