from datetime import datetime
from typing import Any

from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import members
from apps.accounts.access import access_org
from apps.accounts.models import Organization, Role
from apps.portal.api import ApiView, Reply, endpoint, respond


class Member(Reply):
    id: str = Field(description="The user's id.")
    email: str
    role: Role
    active: bool
    email_verified: bool
    two_factor: bool | None = Field(description="Null but for owners, admins and auditors.")
    joined_at: datetime


def _member(member: Any, *, with_factor: bool) -> Member:
    return Member(
        id=member.user_id,
        email=member.user.email,
        role=member.role,
        active=member.user.is_active,
        email_verified=not member.only_claimed,
        two_factor=member.has_factor if with_factor else None,
        joined_at=member.created_at,
    )


class Members(ApiView):
    @endpoint("List members", reply=Member, lists=True)
    def get(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        with_factor = members.sees_factors(self.actor, org)
        return self.page(members.members_of(org), lambda row: _member(row, with_factor=with_factor), "created_at")


class OneMember(ApiView):
    def current(self, org: Organization, user_id: str) -> Response:
        return respond(_member(members.access_member(org, user_id), with_factor=members.sees_factors(self.actor, org)))

    @endpoint("Show a member", reply=Member)
    def get(self, request: Request, org_id: str, user_id: str) -> Response:
        return self.current(access_org(self.actor, org_id), user_id)

    @endpoint("Change a member's role", body=members.RoleChange, reply=Member)
    def patch(self, request: Request, org_id: str, user_id: str) -> Response:
        org = access_org(self.actor, org_id)
        members.access_member(org, user_id)
        members.change_role(org, user_id, self.body(members.RoleChange), actor=self.actor)
        return self.current(org, user_id)

    @endpoint("Remove a member", reply=None)
    def delete(self, request: Request, org_id: str, user_id: str) -> Response:
        members.remove(access_org(self.actor, org_id), user_id, actor=self.actor)
        return Response(status=204)
