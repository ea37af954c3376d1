"""A file that is made while it is sent."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

from asgiref.sync import sync_to_async
from django.db import close_old_connections
from django.http import HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header

from apps.core.errors import Refusal

log = logging.getLogger(__name__)


class Attachment(StreamingHttpResponse):
    """Each piece is made only once the client has taken the one before. If making one raises, the connection is cut."""

    def __init__(self, pieces: Iterator[bytes], name: str, content_type: str) -> None:
        super().__init__(pieces, content_type=content_type)
        self._pieces = pieces
        self["Content-Disposition"] = content_disposition_header(True, name) or "attachment"
        # A proxy that stored or compressed it would hide a cut, or go on sending after access is lost.
        self["Cache-Control"], self["X-Accel-Buffering"] = "no-store, no-transform", "no"

    def _next(self) -> bytes | None:
        try:
            return next(self._pieces, None)
        finally:
            close_old_connections()  # A pooled connection is not kept while the client reads.

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Django's own would gather all the pieces first."""
        while (piece := await sync_to_async(self._next)()) is not None:
            yield piece

    async def relay(self, respond: Callable[[HttpResponseBase], Awaitable[None]]) -> bool:
        """For the server: whether it went out whole."""
        try:
            await respond(self)
        except Refusal:
            return False
        except Exception:  # Daphne can't cope with an error once a response has begun.
            log.exception("A file could not be finished.")
            return False
        return True
