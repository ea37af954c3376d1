from datetime import datetime

from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.access import access_org
from apps.core.errors import find
from apps.devices.access import access_device
from apps.devices.models import Device
from apps.portal.api import ApiView, Empty, Reply, TextOrNull, endpoint, respond
from apps.updates import lifecycle, versions
from apps.updates.models import State, Update
from edge_agent.protocol.base import Id


class AgentUpdate(Reply):
    id: str
    device: str = Field(validation_alias="device_id")
    requested_by: str | None = Field(validation_alias="requested_by_id")
    from_release: str
    release: str
    sha256: str = Field(description="Of the wheel.")
    state: State
    reason: TextOrNull
    detail: TextOrNull = Field(description="The reason, in words.")
    created_at: datetime
    ended_at: datetime | None


class AgentUpdatesRequested(Reply):
    updates: list[str] = Field(description=f"Their ids, {lifecycle.MAX_AT_ONCE} at most. Ask again for any others.")


class AgentVersion(Reply):
    device: str
    name: str
    online: bool
    release: str | None
    build: TextOrNull = Field(description="The SHA-256 of its wheel, if the install line or an update put it there.")
    standing: versions.Standing
    updates: TextOrNull = Field(description="`allow`, `deny` or `unmanaged`. Null if the agent knows of no updates.")
    last_update: AgentUpdate | None


class UpdateFilter(BaseModel):
    device: Id | None = None
    state: State | None = None


def _version(device: Device, last: Update | None) -> AgentVersion:
    facts = device.facts
    return AgentVersion(
        device=device.id,
        name=device.name,
        online=device.online,
        release=facts.release if facts else None,
        build=facts.build if facts else None,
        standing=versions.standing_of(device),
        updates=versions.willingness_of(device),
        last_update=AgentUpdate.model_validate(last) if last else None,
    )


class Agents(ApiView):
    @endpoint("List the versions of agents", reply=AgentVersion, lists=True)
    def get(self, request: Request, org_id: str) -> Response:
        lifecycle.access_updates(self.actor, org_id)
        devices, next_url = self.one_page(Device.objects.filter(org=org_id, revoked_at=None), "created_at")
        last = versions.last_updates(devices)
        return self.whole_list([_version(device, last.get(device.id)) for device in devices], next_url)


class Updates(ApiView):
    @endpoint("List agent updates", query=UpdateFilter, reply=AgentUpdate, lists=True)
    def get(self, request: Request, org_id: str) -> Response:
        rows = lifecycle.access_updates(self.actor, org_id)
        wanted = self.query(UpdateFilter).model_dump(exclude_none=True)
        return self.page(rows.filter(**wanted), AgentUpdate.model_validate, "-created_at")

    @endpoint("Update all outdated agents", reply=AgentUpdatesRequested, creates=True)
    def post(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        lifecycle.access_updates(self.actor, org_id)

        def create() -> str:
            return " ".join(update.id for update in lifecycle.request_all(org, actor=self.actor))

        return respond(AgentUpdatesRequested(updates=self.once(self.body(Empty), create).split()), 201)


class UpdateDevice(ApiView):
    @endpoint("Update a device's agent", reply=AgentUpdate, creates=True)
    def post(self, request: Request, device_id: str) -> Response:
        device = access_device(self.actor, device_id)
        rows = lifecycle.access_updates(self.actor, device.org_id)
        update_id = self.once(self.body(Empty), lambda: lifecycle.request_update(device, actor=self.actor).id)
        return respond(AgentUpdate.model_validate(find(rows, update_id)), 201)


class OneUpdate(ApiView):
    @endpoint("Show an agent update", reply=AgentUpdate)
    def get(self, request: Request, org_id: str, update_id: str) -> Response:
        return respond(AgentUpdate.model_validate(find(lifecycle.access_updates(self.actor, org_id), update_id)))


class CancelUpdate(ApiView):
    @endpoint("Cancel an agent update that still waits", reply=AgentUpdate)
    def post(self, request: Request, org_id: str, update_id: str) -> Response:
        update = find(lifecycle.access_updates(self.actor, org_id), update_id)
        self.body(Empty)
        lifecycle.cancel(update, actor=self.actor)
        return respond(AgentUpdate.model_validate(update))
