from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import URLRouter
from django.urls import path, re_path

from apps.portal import converters  # noqa: F401
from apps.signaling.connection_ends import DeviceEnd, ViewerEnd
from apps.signaling.device_link import DeviceLink
from apps.signaling.page_events import PageEvents
from edge_agent.protocol.connections import DEVICE_PATH
from edge_agent.protocol.enrollment import LINK_PATH


class NoSuchSocket(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await self.close()


ROUTES: dict[str, Any] = {
    LINK_PATH: DeviceLink,
    DEVICE_PATH: DeviceEnd,
    "/ws/events/": PageEvents,
    "/ws/connections/<id:connection_id>/": ViewerEnd,
}
_anything: Any = NoSuchSocket.as_asgi()

sockets = URLRouter(
    [*(path(route.lstrip("/"), consumer.as_asgi()) for route, consumer in ROUTES.items()), re_path("", _anything)]
)
