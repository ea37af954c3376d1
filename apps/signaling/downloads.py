"""A download: the viewer's end of a line, answering the browser's GET. See `edge_agent.protocol.transfers`."""

import asyncio
import contextlib
import hashlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Literal, TypeVar

from channels.layers import get_channel_layer
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext, gettext_noop
from pydantic import BaseModel, ValidationError

from apps.connections import lifecycle
from apps.connections.models import Connection
from apps.core import live
from apps.core.text import is_invisible
from apps.signaling.base import in_database
from apps.signaling.pairing import Broken, Pairing
from edge_agent.protocol.connections import BYTES, JSON, RENEW_S
from edge_agent.protocol.transfers import Checksum, Delivery, Heading

log = logging.getLogger(__name__)

PAIRING_PATIENCE_S = 15
GONE = gettext_noop("This download is over. Start it again from the device's files.")
Respond = Callable[[HttpResponseBase], Awaitable[None]]
Model = TypeVar("Model", bound=BaseModel)


class Download(HttpResponse):
    """What a view returns once it has checked access. The server calls `relay`; the text is for no answer."""

    def __init__(self, connection: Connection, line: str) -> None:
        super().__init__(gettext(GONE), status=410, content_type="text/plain; charset=utf-8")
        self._connection, self._line = connection, line

    async def relay(self, respond: Respond) -> bool:
        """Whether a whole response went out. If not, the browser's connection must be cut."""
        end = _End(self._connection, self._line)
        try:
            await end.carry(lambda heading, content: respond(self._streamed(heading, content)))
        except* (Broken, TimeoutError):
            pass
        except* Exception:  # Daphne can't cope with an error once a response has begun.
            log.exception("A download failed.")
        if not end.began:
            await respond(self)
        return end.outcome == "succeeded" or not end.began

    def _streamed(self, heading: Heading, content: AsyncIterator[bytes]) -> StreamingHttpResponse:
        name = "".join("_" if is_invisible(char) or char in "\n\t/\\" else char for char in heading.name)
        response = StreamingHttpResponse(content, headers=self.headers)
        response["Content-Type"] = "application/octet-stream"
        response["Content-Length"] = heading.size_bytes
        response["Content-Disposition"] = content_disposition_header(True, name) or "attachment"
        # A proxy that stored or compressed it would hide a cut, or go on sending after access is lost.
        response["Cache-Control"], response["X-Accel-Buffering"] = "no-store, no-transform", "no"
        return response


class _End:
    def __init__(self, connection: Connection, line: str) -> None:
        self.began = False
        # Until something else is known, an ending can only be the browser's going away.
        self.outcome: Literal["succeeded", "cancelled", "failed"] | None = "cancelled"
        self._connection, self._line = connection, line
        self._layer: Any = get_channel_layer()
        self._inbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._taken = 0

    async def carry(self, respond: Callable[[Heading, AsyncIterator[bytes]], Awaitable[None]]) -> None:
        self._channel = await self._layer.new_channel()
        self._pairing = Pairing(self._layer, self._channel, "viewer", self._connection.id, self._line)
        topics = [self._pairing.topic, *self._connection.ending_topics]
        try:
            for topic in topics:
                await self._layer.group_add(topic, self._channel)
            # These two go on while a slow browser holds the response up, and end it if they raise.
            async with asyncio.TaskGroup() as tasks:
                minders = [tasks.create_task(self._listen()), tasks.create_task(self._keep_looking())]
                async with asyncio.timeout(PAIRING_PATIENCE_S):
                    heading = self._parsed(Heading, await self._next())
                self.began = True
                await respond(heading, self._content(heading.size_bytes))
                for minder in minders:
                    minder.cancel()
        except Exception:
            self.outcome = None if self.outcome == "cancelled" else self.outcome
            raise
        finally:
            await asyncio.shield(self._leave(topics))  # Django cancels the request as soon as the browser is done.

    async def _leave(self, topics: list[str]) -> None:
        if self.outcome:  # The device leaves when it hears this. Leaving first could keep it from being read.
            with contextlib.suppress(Broken):
                await self._pairing.send(JSON + Delivery(outcome=self.outcome).model_dump_json().encode())
        else:
            await self._pairing.leave()
        for topic in topics:
            await self._layer.group_discard(topic, self._channel)
        await live.forget(self._channel)

    async def _listen(self) -> None:
        while True:
            event = await self._layer.receive(self._channel)
            if event["type"] != "relay":
                await self._check()
            elif isinstance(heard := await self._pairing.hear(event), bytes):
                self._inbox.put_nowait(heard)  # The pairing bounds what the device sends ahead.

    async def _keep_looking(self) -> None:
        while True:
            await self._check()
            await self._pairing.tick()
            await asyncio.sleep(RENEW_S)

    async def _check(self) -> None:
        if (await in_database(lifecycle.check, self._connection.id)).has_ended:
            raise Broken

    async def _next(self) -> bytes:
        """Asked for only when the browser has taken what came before, which is what slows the device down."""
        message = await self._inbox.get()
        self._taken += len(message)
        await self._pairing.took(self._taken)
        return message

    def _parsed(self, model: type[Model], message: bytes) -> Model:
        with contextlib.suppress(ValidationError):
            if message.startswith(JSON):
                return model.model_validate_json(message[1:])
        raise self._mismatch()

    def _mismatch(self) -> Broken:
        self.outcome = "failed"
        return Broken()

    async def _content(self, size: int) -> AsyncIterator[bytes]:
        digest, left, chunk = hashlib.sha256(), size, b""
        while left:
            message = await self._next()
            if not message.startswith(BYTES) or len(chunk := message[1:]) > left:
                raise self._mismatch()
            digest.update(chunk)
            if left := left - len(chunk):
                yield chunk
        if self._parsed(Checksum, await self._next()).sha256 != digest.hexdigest():
            raise self._mismatch()
        yield chunk
        self.outcome = "succeeded"
