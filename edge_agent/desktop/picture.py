"""Steers the worker's video onto the route that is in use, beginning each time with a keyframe."""

import asyncio
import time
from collections.abc import Callable
from typing import get_args

from edge_agent.desktop.keeper import Keeper
from edge_agent.desktop.pipes import Codec, Configure, Keyframe, Video
from edge_agent.desktop.routes import Route

# A keyframe is large, and on a poor link it causes the very loss that makes the browser ask for the next.
KEYFRAME_GAP_S = 1.0


class Picture:
    def __init__(self, worker: Keeper) -> None:
        self.preferred: Codec = "h264"
        self.monitor: str | None = None
        self.encodable: list[Codec] = list(get_args(Codec))
        self._worker = worker
        self._route: Route | None = None
        self._configured: Configure | None = None
        # Frames that wait for a route. Without their receipts the worker soon stops making more.
        self._held: list[tuple[Video, Callable[[], None]]] = []
        self._last_receipt: Callable[[], None] = lambda: None
        self._begun = False
        self._keyframe_at = 0.0
        self._asking: asyncio.TimerHandle | None = None

    @property
    def codecs(self) -> list[Codec]:
        return [codec for codec in self.encodable if not self._route or codec in self._route.codecs]

    @property
    def codec(self) -> Codec:
        return self.preferred if self.preferred in self.codecs else next(iter(self.codecs), self.preferred)

    def restart(self) -> None:
        self._configured, self._held = None, []
        self.configure()

    def configure(self) -> None:
        wanted = Configure(codec=self.codec, monitor=self.monitor)
        if self._route:
            wanted = wanted.model_copy(update={"bitrate": self._route.rate.bitrate})
        if wanted != self._configured:
            self._configured = wanted
            self._worker.tell(wanted)

    def use(self, route: Route | None) -> None:
        if self._route:
            self._route.frames.clear()
            self._last_receipt()
        self._route, self._begun = route, False
        if route:
            self.configure()
            held, self._held = self._held, []
            for frame, receipt in held:
                self._pass_on(route, frame, receipt)
            if not self._begun and self._keyframe_at:
                self._worker.tell(Keyframe())

    def made(self, frame: Video) -> None:
        receipt = self._last_receipt = self._worker.receipt(frame)
        if frame.keyframe:
            self._keyframe_at = time.monotonic()
            if self._asking:
                self._asking.cancel()
                self._asking = None
        if self._route:
            self._pass_on(self._route, frame, receipt)
            self.configure()
        else:
            self._held.append((frame, receipt))

    def refresh(self) -> None:
        """A request that comes too soon is put off, not dropped: the browser may not repeat it."""
        if not self._asking:
            wait_s = self._keyframe_at + KEYFRAME_GAP_S - time.monotonic()
            self._asking = asyncio.get_running_loop().call_later(wait_s, self._worker.tell, Keyframe())

    def _pass_on(self, route: Route, frame: Video, receipt: Callable[[], None]) -> None:
        self._begun = frame.codec in route.codecs and (self._begun or frame.keyframe)
        if self._begun:
            route.show(frame, receipt)
        else:
            receipt()
