from datetime import datetime

from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.connections import endings, lifecycle, models
from apps.connections.access import access_connection, visible_connections
from apps.devices.access import access_device
from apps.portal.api import ApiView, Empty, Reply, TextOrNull, endpoint, respond
from edge_agent.protocol.base import Id
from edge_agent.protocol.terms import ConnectionKind


class Connection(Reply):
    id: str
    device: str
    user: str
    kind: ConnectionKind
    session: TextOrNull
    view_only: bool
    state: models.Connection.State
    reason: str | None
    explanation: str | None
    remedy: str | None = Field(description="A line to paste on the device, which would let the next one in.")
    created_at: datetime
    opened_at: datetime | None
    ended_at: datetime | None


def shown(row: models.Connection) -> Connection:
    return Connection.model_validate(vars(row) | {"device": row.device_id, "user": row.user_id} | endings.told(row))


class ConnectionFilter(BaseModel):
    device: Id | None = None
    live: bool = False


class Connect(ApiView):
    @endpoint("Open a connection", body=lifecycle.NewConnection, reply=Connection, creates=True)
    def post(self, request: Request, device_id: str) -> Response:
        device, given = access_device(self.actor, device_id), self.body(lifecycle.NewConnection)
        sign_in = request.session.session_key or ""
        made = self.once(given, lambda: lifecycle.request(device, given, actor=self.actor, sign_in=sign_in).id)
        return respond(shown(access_connection(self.actor, made)), 201)


class Connections(ApiView):
    @endpoint("List connections", query=ConnectionFilter, reply=Connection, lists=True)
    def get(self, request: Request) -> Response:
        wanted, rows = self.query(ConnectionFilter), visible_connections(self.actor)
        rows = rows.filter(device=wanted.device) if wanted.device else rows
        return self.page(rows.exclude(lease_until=None) if wanted.live else rows, shown, "-created_at")


class OneConnection(ApiView):
    @endpoint("Show a connection", reply=Connection)
    def get(self, request: Request, connection_id: str) -> Response:
        return respond(shown(access_connection(self.actor, connection_id)))


class Close(ApiView):
    @endpoint("Close a connection", reply=Connection)
    def post(self, request: Request, connection_id: str) -> Response:
        connection = access_connection(self.actor, connection_id)
        self.body(Empty)
        return respond(shown(lifecycle.close(connection, actor=self.actor)))
