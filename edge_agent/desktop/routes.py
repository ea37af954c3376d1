"""The ways between the peer and the page. This one goes through the Manager; direct.py has the other."""

import asyncio
import struct
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from edge_agent.connections.pipe import Pipe, PipeClosed
from edge_agent.desktop.messages import PART_CHARS
from edge_agent.desktop.pipes import Audio, Codec, Video
from edge_agent.desktop.rate import Rate

# Little is let into the Manager's buffers, because whatever waits there delays the picture.
WINDOW_BYTES, PIECE_BYTES = 192 << 10, 48 << 10
# Before each piece of a frame: the codec, then whether it is of a keyframe, the first piece, and the last.
_PIECE = struct.Struct("!4s???")


class Listener(Protocol):
    def page_said(self, route: "Route", text: str | bytes) -> None: ...
    def keyframe_wanted(self, route: "Route") -> None: ...
    def route_closed(self, route: "Route") -> None: ...


class Route:
    carries_sound = False

    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.rate = Rate()
        self.codecs: list[Codec] = []
        self.heard_at = time.monotonic()
        self.round_trip_ms: int | None = None
        self.frames: deque[tuple[Video, Callable[[], None]]] = deque()
        self._news: dict[str, dict[str, Any]] = {}
        self._has_news, self._has_frames = asyncio.Event(), asyncio.Event()

    def tell(self, message: dict[str, Any]) -> None:
        """It replaces an unsent one of its type, so a slow page can't make messages pile up."""
        self._news[message["type"]] = message
        self._has_news.set()

    def show(self, frame: Video, receipt: Callable[[], None]) -> None:
        self.frames.append((frame, receipt))
        self._has_frames.set()

    def play(self, sound: Audio) -> None:
        pass

    def answered(self, round_trip_ms: int) -> None:
        self.round_trip_ms = round_trip_ms

    async def _send(self, message: dict[str, Any]) -> None:
        raise NotImplementedError

    async def _send_frame(self, frame: Video) -> None:
        raise NotImplementedError

    async def _send_news(self) -> None:
        while await self._has_news.wait():
            self._has_news.clear()
            while self._news:
                message = self._news.pop(next(iter(self._news)))
                if message["type"] != "clipboard":
                    await self._send(message)
                    continue
                text = message["text"]
                for start in range(0, len(text) or 1, PART_CHARS):
                    end = start + PART_CHARS
                    await self._send(message | {"text": text[start:end], "first": not start, "last": end >= len(text)})

    async def _send_frames(self) -> None:
        while await self._has_frames.wait():
            self._has_frames.clear()
            while self.frames:
                frame, receipt = self.frames.popleft()
                await self._send_frame(frame)
                receipt()


class Relayed(Route):
    """Always carries the signalling, and the picture too while there is no other way."""

    def __init__(self, listener: Listener, pipe: Pipe) -> None:
        super().__init__(listener)
        self.pipe = pipe
        pipe.window_bytes = WINDOW_BYTES

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            senders = [group.create_task(self._send_news()), group.create_task(self._send_frames())]
            async for text in self.pipe:
                self.listener.page_said(self, text)
            for sender in senders:
                sender.cancel()
        self.listener.route_closed(self)

    def answered(self, round_trip_ms: int) -> None:
        super().answered(round_trip_ms)
        self.rate.report(time.monotonic(), round_trip_ms / 1000)

    async def _send(self, message: dict[str, Any]) -> None:
        with suppress(PipeClosed):
            await self.pipe.send(message)

    async def _send_frame(self, frame: Video) -> None:
        self.rate.sent(len(frame.data), time.monotonic())
        with suppress(PipeClosed):
            for start in range(0, len(frame.data), PIECE_BYTES):
                end = start + PIECE_BYTES
                header = _PIECE.pack(frame.codec.encode(), frame.keyframe, not start, end >= len(frame.data))
                await self.pipe.send(header + frame.data[start:end])
