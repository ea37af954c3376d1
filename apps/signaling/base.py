"""What the socket consumers share."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any, ParamSpec, TypeVar

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.db import close_old_connections
from django.http import parse_cookie
from django.utils.translation import get_language_from_request

from apps.core import live

CLOSE_FORBIDDEN, CLOSE_VIOLATION = 4403, 4400
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Channels' own helper runs every consumer's queries on one thread, so one slow commit would stall all sockets.
_THREADS = ThreadPoolExecutor(8, thread_name_prefix="socket-db")


async def in_database(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    def call() -> Result:
        try:
            return function(*args, **kwargs)
        finally:
            close_old_connections()

    return await asyncio.get_running_loop().run_in_executor(_THREADS, call)


class Consumer(AsyncWebsocketConsumer):
    """Handles one event at a time, listens to topics, and leaves nothing behind however it ends."""

    def __init__(self) -> None:
        super().__init__()
        self.topics: set[str] = set()
        self._timers: list[asyncio.Task[None]] = []

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:  # `disconnect` is skipped when a handler raises.
            for timer in self._timers:
                timer.cancel()
            try:
                await self.ended()
            finally:
                await self.listen_to(())
                await live.forget(getattr(self, "channel_name", ""))

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Without the stock version's hop to a thread for each message: `in_database` tidies its own connections.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def ended(self) -> None:
        pass

    def sign_in(self) -> str:
        """The key of the browser's session. A page of another origin has none, whatever cookies it sends."""
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]}
        origin, host = headers.get("origin", "").lower(), headers.get("host", "").lower()
        if not origin or origin not in (settings.PUBLIC_URL, f"http://{host}", f"https://{host}"):
            return ""
        return parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME, "")

    def language(self) -> str:
        return get_language_from_request(ASGIRequest({**self.scope, "method": "GET"}, BytesIO()))

    def start_timer(self, work: Coroutine[Any, Any, None]) -> None:
        self._timers.append(asyncio.create_task(work))

    async def listen_to(self, topics: Iterable[str]) -> None:
        former, self.topics = self.topics, set(topics)
        for topic in self.topics - former:
            await self.channel_layer.group_add(topic, self.channel_name)
        for topic in former - self.topics:
            await self.channel_layer.group_discard(topic, self.channel_name)
