from datetime import datetime

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.access import access_audit, access_org
from apps.audit.trail import Detail
from apps.audit.views import exported
from apps.console.events import EventFilter, search
from apps.console.exports import CONTENT_TYPES, ExportRequest
from apps.portal.api import ApiView, Error, Reply, endpoint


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


class Events(ApiView):
    @endpoint("List audit events", query=EventFilter, reply=Event, lists=True)
    def get(self, request: Request, org_id: str) -> Response:
        access_audit(self.actor, org_id)
        return self.page(search(self.actor, org_id, self.query(EventFilter)), Event.model_validate, "-sequence")


class Export(ApiView):
    @extend_schema(
        responses={
            (200, "text/csv"): OpenApiTypes.STR,
            (200, "application/x-ndjson"): OpenApiTypes.STR,
            "4XX": Error,
        },
        parameters=[OpenApiParameter("format", str, required=True, enum=list(CONTENT_TYPES))],
    )
    @endpoint("Export audit events", query=EventFilter, reply=None)  # type: ignore[type-var]
    def get(self, request: Request, org_id: str) -> HttpResponseBase:
        org = access_org(self.actor, org_id)
        access_audit(self.actor, org_id)
        return exported(request, org, self.query(ExportRequest), self.actor)
