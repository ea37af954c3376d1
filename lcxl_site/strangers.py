"""Limits on sockets that have not shown who they are, counted by address in each process.

A socket that proves itself costs its address nothing, so a whole fleet behind one router can come back at once.
"""

import json
import logging
import time
from collections import Counter
from typing import Any

from django.conf import settings

from edge_agent.protocol.connections import DEVICE_PATH
from edge_agent.protocol.enrollment import LINK_PATH
from lcxl_site import proxy
from lcxl_site.monitoring.board import board

log = logging.getLogger(__name__)

# At once, from one address. An agent that is turned away tries again within moments.
MAX_UNPROVED = 1000
# An agent's socket is accepted first, and has proved itself when it is sent one of these. A page's is checked first.
_PROOFS = {LINK_PATH: ("welcome",), DEVICE_PATH: ("joined", "ended")}


def _proves(path: str, message: dict[str, Any]) -> bool:
    if path not in _PROOFS:
        return bool(message["type"] == "websocket.accept")
    return json.loads(message.get("text") or "{}").get("type") in _PROOFS[path]


class Gate:
    """ASGI middleware."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner
        self._unproved: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()
        self._minute = 0

    def _failures_this_minute(self) -> Counter[str]:
        if self._minute != (minute := int(time.time() // 60)):
            self._minute, self._failures = minute, Counter()
        return self._failures

    def _failed(self, who: str) -> None:
        failures = self._failures_this_minute()
        failures[who] += 1
        if failures[who] == settings.SOCKET_FAILURES_PER_MINUTE:
            log.warning("%d sockets from %s did not sign in. It gets no more in this minute.", failures[who], who)

    def _settled(self, who: str) -> None:
        self._unproved[who] -= 1
        if not self._unproved[who]:
            del self._unproved[who]

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        forwarded_for = dict(scope["headers"]).get(b"x-forwarded-for", b"").decode("latin-1")
        who = proxy.caller((scope.get("client") or [""])[0], forwarded_for)
        if (
            self._unproved[who] >= MAX_UNPROVED
            or self._failures_this_minute()[who] >= settings.SOCKET_FAILURES_PER_MINUTE
        ):
            board().add({"refused\tsocket_limit": 1})
            await send({"type": "websocket.close", "status": 429})  # See lcxl_site.server.
            return
        proved = False

        async def watched(message: dict[str, Any]) -> None:
            nonlocal proved
            if not proved and (proved := _proves(scope["path"], message)):
                self._settled(who)
            await send(message)

        self._unproved[who] += 1
        try:
            await self._inner(scope, receive, watched)
            if not proved:  # Not where the Manager itself has failed, as for want of its database.
                self._failed(who)
        finally:
            if not proved:
                self._settled(who)
