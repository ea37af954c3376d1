from datetime import datetime

from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.access import access_org
from apps.audit.actors import Actor
from apps.devices import groups, models
from apps.devices.access import access_group
from apps.portal.api import ApiView, Reply, endpoint, respond


class Group(Reply):
    id: str
    org: str
    name: str
    devices: int = Field(description="How many of its devices the caller sees. `devices/?group=` lists them.")
    online: int
    created_at: datetime


def _shown(actor: Actor, rows: list[models.Group]) -> list[Group]:
    counts = groups.head_counts(actor, rows)
    return [
        Group(
            id=row.id,
            org=row.org_id,
            name=row.name,
            devices=counts[row.id][0],
            online=counts[row.id][1],
            created_at=row.created_at,
        )
        for row in rows
    ]


def _one(actor: Actor, group_id: str, status: int = 200) -> Response:
    return respond(_shown(actor, [access_group(actor, group_id)])[0], status)


class Groups(ApiView):
    @endpoint("List groups", reply=Group, lists=True)
    def get(self, request: Request, org_id: str) -> Response:
        rows, next_url = self.one_page(groups.groups_of(self.actor, access_org(self.actor, org_id)), "created_at")
        return self.whole_list(_shown(self.actor, rows), next_url)

    @endpoint("Make a group", body=groups.NewGroup, reply=Group, creates=True)
    def post(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        given = self.body(groups.NewGroup)
        return _one(self.actor, self.once(given, lambda: groups.create_group(org, given, actor=self.actor).id), 201)


class OneGroup(ApiView):
    @endpoint("Show a group", reply=Group)
    def get(self, request: Request, group_id: str) -> Response:
        return _one(self.actor, group_id)

    @endpoint("Change a group", body=groups.GroupChange, reply=Group)
    def patch(self, request: Request, group_id: str) -> Response:
        groups.change_group(access_group(self.actor, group_id), self.body(groups.GroupChange), actor=self.actor)
        return _one(self.actor, group_id)

    @endpoint("Delete a group", reply=None)
    def delete(self, request: Request, group_id: str) -> Response:
        groups.delete_group(access_group(self.actor, group_id), actor=self.actor)
        return Response(status=204)
