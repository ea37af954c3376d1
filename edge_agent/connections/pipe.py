"""The device's end of one pairing with a browser. static/js/pipe.js is the other."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from edge_agent.protocol.connections import BYTES, JSON, MAX_IN_FLIGHT_BYTES, MAX_MESSAGE_BYTES, IceServer, Took

MAX_WINDOW_BYTES = MAX_IN_FLIGHT_BYTES - MAX_MESSAGE_BYTES
_TELL_AFTER_BYTES, _TELL_AFTER_S = 8 << 10, 0.05


class PipeClosed(Exception):
    """The browser, or the way to it, has gone. It may be back on a new pipe."""


class Pipe:
    """Messages arrive whole, in order and with no gap, until it closes."""

    def __init__(self, socket: ClientConnection, ice_servers: list[IceServer]) -> None:
        self.ice_servers = ice_servers
        # `send` waits while the browser has this much still to deal with.
        self.window_bytes = MAX_WINDOW_BYTES
        self.closed = asyncio.Event()
        self._socket = socket
        self._inbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._sent = self._confirmed = self._taken = self._told = 0
        self._progress = asyncio.Event()
        self._teller: asyncio.Task[None] | None = None

    @property
    def in_flight_bytes(self) -> int:
        return self._sent - self._confirmed

    async def room(self) -> None:
        """Returns once `send` would not wait. Raises PipeClosed."""
        while self.in_flight_bytes >= min(self.window_bytes, MAX_WINDOW_BYTES) and not self.closed.is_set():
            self._progress.clear()
            await self._progress.wait()
        if self.closed.is_set():
            raise PipeClosed

    async def send(self, message: Mapping[str, Any] | bytes) -> None:
        """A JSON object, or bytes. Raises PipeClosed."""
        data = BYTES + message if isinstance(message, bytes) else JSON + json.dumps(message).encode()
        if len(data) > MAX_MESSAGE_BYTES:
            raise ValueError(f"A message is limited to {MAX_MESSAGE_BYTES} bytes.")
        await self.room()
        self._sent += len(data)
        try:
            await self._socket.send(data)
        except ConnectionClosed:
            raise PipeClosed from None

    async def __aiter__(self) -> AsyncIterator[str | bytes]:
        """JSON as text that is still to be validated, and bytes. One counts as taken when the next is asked for."""
        while (data := await self._inbox.get()) is not None and not self.closed.is_set():
            yield data[1:].decode(errors="replace") if data.startswith(JSON) else data[1:]
            self._taken += len(data)
            if self._taken - self._told >= _TELL_AFTER_BYTES:
                await self._tell()
            elif not self._teller:
                self._teller = asyncio.create_task(self._tell_shortly())

    async def _tell_shortly(self) -> None:
        await asyncio.sleep(_TELL_AFTER_S)
        self._teller = None
        await self._tell()

    async def _tell(self) -> None:
        self._told = self._taken
        with suppress(ConnectionClosed):
            await self._socket.send(Took(total=self._told).model_dump_json())

    # For the socket's reader.

    def arrived(self, data: bytes) -> None:
        self._inbox.put_nowait(data)

    def confirmed(self, total: int) -> None:
        self._confirmed = total
        self._progress.set()

    def close(self) -> None:
        self.closed.set()
        self._progress.set()
        self._inbox.put_nowait(None)
