"""Daphne, with what long responses and busy sockets need. Importing this installs Twisted's reactor."""

import asyncio
from contextlib import suppress
from typing import Any

import daphne.server
from autobahn.exception import Disconnected


class _Valve:
    """A producer, which Twisted pauses while the client is behind."""

    def __init__(self) -> None:
        self.open = asyncio.Event()
        self.open.set()
        self.pauseProducing = self.open.clear
        self.resumeProducing = self.stopProducing = self.open.set


class Server(daphne.server.Server):  # type: ignore[misc]
    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        """Sending waits for a slow client, where Daphne would buffer it all. A body with `cut` drops the connection."""
        if message["type"] == "http.response.body" and getattr(protocol, "channel", None):
            if message.get("cut"):
                protocol.transport.abortConnection()
                return
            if message.get("more_body"):
                if not protocol.producer:
                    protocol.registerProducer(_Valve(), True)
                # Before the write, so that a sender is never interrupted after its last bytes have gone out.
                await protocol.producer.open.wait()
            elif protocol.producer:
                protocol.unregisterProducer()
        # Daphne tells the app that a socket is closing only afterwards, and raises if it sends in between.
        with suppress(Disconnected):
            await super().handle_reply(protocol, message)
