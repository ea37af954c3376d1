from datetime import datetime

from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.connections import endings, lifecycle, models
from apps.connections.access import access_connection, access_device_to_connect, visible_connections
from apps.portal.api import Empty, Reply, TextOrNull, endpoint, respond
from apps.portal.guests import OpenToGuests
from edge_agent.protocol.base import Id
from edge_agent.protocol.terms import ConnectionKind


class Connection(Reply):
    id: str
    device: str
    user: str | None = Field(description="Null for a guest.")
    support_code: str | None
    guest_name: str | None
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
    ids = {"device": row.device_id, "user": row.user_id, "support_code": row.support_code_id}
    guest = {"guest_name": row.support_code and row.support_code.guest_name}
    return Connection.model_validate(vars(row) | ids | guest | endings.told(row))


class ConnectionFilter(BaseModel):
    org: Id | None = None
    device: Id | None = None
    live: bool = False


class Connect(OpenToGuests):
    @endpoint("Open a connection", body=lifecycle.NewConnection, reply=Connection, creates=True)
    def post(self, request: Request, device_id: str) -> Response:
        device, given = access_device_to_connect(self.actor, device_id), self.body(lifecycle.NewConnection)
        sign_in = request.session.session_key or ""
        made = self.once(given, lambda: lifecycle.request(device, given, actor=self.actor, sign_in=sign_in).id)
        return respond(shown(access_connection(self.actor, made)), 201)


class Connections(OpenToGuests):
    @endpoint("List connections", query=ConnectionFilter, reply=Connection, lists=True)
    def get(self, request: Request) -> Response:
        wanted, rows = self.query(ConnectionFilter), visible_connections(self.actor)
        rows = rows.filter(org=wanted.org) if wanted.org else rows
        rows = rows.filter(device=wanted.device) if wanted.device else rows
        return self.page(rows.exclude(lease_until=None) if wanted.live else rows, shown, "-created_at")


class OneConnection(OpenToGuests):
    @endpoint("Show a connection", reply=Connection)
    def get(self, request: Request, connection_id: str) -> Response:
        return respond(shown(access_connection(self.actor, connection_id)))


class Close(OpenToGuests):
    @endpoint("Close a connection", reply=Connection)
    def post(self, request: Request, connection_id: str) -> Response:
        connection = access_connection(self.actor, connection_id)
        self.body(Empty)
        return respond(shown(lifecycle.close(connection, actor=self.actor)))
