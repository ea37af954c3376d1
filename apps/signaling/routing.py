from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import URLRouter
from django.urls import path, re_path

from apps.signaling.device_link import DeviceLink
from apps.signaling.page_events import PageEvents
from edge_agent.protocol.enrollment import LINK_PATH


class NoSuchSocket(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await self.close()


ROUTES: dict[str, Any] = {LINK_PATH: DeviceLink, "/ws/events/": PageEvents}
_anything: Any = NoSuchSocket.as_asgi()

sockets = URLRouter(
    [*(path(route.lstrip("/"), consumer.as_asgi()) for route, consumer in ROUTES.items()), re_path("", _anything)]
)
