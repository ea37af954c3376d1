"""Pairs the two ends of a connection's line through the channel layer, and carries messages between them.

The ends may be in different processes, and the layer may lose messages. So each is numbered, and a pairing that
misses one is broken for good: its ends start over with new ones.
"""

import contextlib
import time
from typing import Any, Literal

from channels.exceptions import ChannelFull

from edge_agent.protocol.connections import MAX_IN_FLIGHT_BYTES, MAX_MESSAGE_BYTES, RENEW_S, Paired, Took

SILENCE_S = 4 * RENEW_S
Side = Literal["device", "viewer"]


class Broken(Exception):
    """The pairing is over."""


class Replaced(Broken):
    """Another viewer has taken this one's place, so it should not come back by itself."""


class Pairing:
    """One end. Its holder listens to `topic`, passes it each `relay` event, and calls `tick` every RENEW_S."""

    def __init__(self, layer: Any, channel: str, side: Side, connection_id: str, line: str) -> None:
        self.topic = f"{connection_id}.line.{line}"
        self._layer, self._channel, self._side = layer, channel, side
        self._partner: str | None = None
        self._numbered = self._expected = 0
        self._sent_bytes = self._taken_bytes = self._received_bytes = 0
        self._heard_at = time.monotonic()
        # By the wall clock, which is all that two processes share.
        self._came_at = self._partner_came_at = time.time()

    async def tick(self) -> None:
        if not self._partner:
            await self._layer.group_send(self.topic, self._event("here", came_at=self._came_at))
        elif time.monotonic() - self._heard_at > SILENCE_S:
            raise Broken
        else:
            await self._pass("alive")

    async def send(self, data: bytes) -> None:
        self._sent_bytes += len(data)
        if not 0 < len(data) <= MAX_MESSAGE_BYTES or self._sent_bytes - self._taken_bytes > MAX_IN_FLIGHT_BYTES:
            raise Broken
        await self._pass("data", data=data)

    async def took(self, total: int) -> None:
        if total > self._received_bytes:
            raise Broken
        await self._pass("took", total=total)

    async def leave(self, what: str = "left") -> None:
        with contextlib.suppress(Broken):
            await self._pass(what)
        self._partner = None

    async def hear(self, event: dict[str, Any]) -> Paired | Took | bytes | None:
        """What to pass on to this end's own socket. Raises Broken."""
        if event["side"] == self._side:
            return None
        if event["what"] == "here":
            return await self._meet(event["channel"], event["came_at"])
        if event["what"] == "outdated" and not self._partner:
            raise Replaced
        if event["what"] == "paired" and not self._partner:
            self._partner = event["channel"]
        if event["channel"] != self._partner:
            return None
        if event["number"] != self._expected:
            raise Broken
        self._expected, self._heard_at = self._expected + 1, time.monotonic()
        match event["what"]:
            case "paired":
                return Paired()
            case "data":
                self._received_bytes += len(event["data"])
                return bytes(event["data"])
            case "took":
                self._taken_bytes = event["total"]
                return Took(total=event["total"])
            case "replaced":
                raise Replaced
            case "left":
                raise Broken
        return None

    async def _meet(self, other: str, came_at: float) -> Paired | None:
        """The device's end chooses, and the viewer that came last wins."""
        if other == self._partner:
            return None
        if self._partner and self._side == "device" and came_at < self._partner_came_at:
            # A socket that a page has given up can stay open here, and goes on announcing itself.
            with contextlib.suppress(ChannelFull):
                await self._layer.send(other, self._event("outdated"))
            return None
        if self._partner:
            await self.leave("replaced" if self._side == "device" else "left")
            raise Broken
        if self._side == "viewer":
            await self.tick()
            return None
        self._partner, self._partner_came_at, self._heard_at = other, came_at, time.monotonic()
        await self._pass("paired")
        return Paired()

    def _event(self, what: str, **fields: Any) -> dict[str, Any]:
        return {"type": "relay", "what": what, "side": self._side, "channel": self._channel, **fields}

    async def _pass(self, what: str, **fields: Any) -> None:
        if not self._partner:
            raise Broken
        event, self._numbered = self._event(what, number=self._numbered, **fields), self._numbered + 1
        try:
            await self._layer.send(self._partner, event)
        except ChannelFull:
            raise Broken from None
