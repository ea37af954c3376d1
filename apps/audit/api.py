from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, BeforeValidator
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.access import access_audit
from apps.audit.kinds import Kind
from apps.audit.trail import Detail
from apps.portal.api import ApiView, Reply, endpoint
from edge_agent.protocol.base import Id, lowered


class Event(Reply):
    id: str
    org_id: str
    sequence: int
    at: datetime
    kind: str
    actor_kind: str
    actor_id: str
    actor_label: str
    user_id: str
    surface: str
    target_id: str
    target_label: str
    device_id: str
    details: dict[str, Detail]
    previous: str
    hash: str


class EventFilter(BaseModel):
    kind: Annotated[Kind, BeforeValidator(lowered)] | None = None
    device: Id | None = None
    target: Id | None = None

    def lookups(self) -> dict[str, str]:
        wanted = {"kind": self.kind, "device_id": self.device, "target_id": self.target}
        return {name: value for name, value in wanted.items() if value}


class Events(ApiView):
    @endpoint("List audit events", query=EventFilter, reply=Event, lists=True)
    def get(self, request: Request, org_id: str) -> Response:
        rows = access_audit(self.actor, org_id).filter(**self.query(EventFilter).lookups())
        return self.page(rows, Event.model_validate, "-sequence")
