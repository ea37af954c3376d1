from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, ValidatorFunctionWrapHandler, field_validator
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.access import access_org
from apps.core.errors import find
from apps.grants import granting, models, policy, requests, templates
from apps.grants.access import access_grant, access_request, visible_grants, visible_requests
from apps.grants.models import CommandTemplate
from apps.grants.scopes import Item
from apps.portal.api import ApiView, Empty, Reply, TextOrNull, endpoint, respond
from edge_agent.protocol.base import Id, lowered
from edge_agent.protocol.templates import Param, Template
from edge_agent.protocol.terms import Mode, OpClass


class OrgPolicy(Reply):
    mode: Mode
    approval_ttl_s: int
    version: int


class ListedTemplate(Reply):
    id: str | None = Field(description="Null for a built-in template.")
    name: str
    description: str
    argv: list[str]
    params: dict[str, Param]
    op_class: OpClass = Field(serialization_alias="class")


def _shown(listed: templates.Listed) -> ListedTemplate:
    return ListedTemplate.model_validate({"id": listed.id, **dict(listed.template)})


class Policy(ApiView):
    @endpoint("Show the policy", reply=OrgPolicy)
    def get(self, request: Request, org_id: str) -> Response:
        return respond(OrgPolicy.model_validate(policy.policy_of(access_org(self.actor, org_id).id)))

    @endpoint("Change the policy", body=policy.PolicyChange, reply=OrgPolicy)
    def patch(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        return respond(
            OrgPolicy.model_validate(policy.change_policy(org, self.body(policy.PolicyChange), actor=self.actor))
        )


class Templates(ApiView):
    @endpoint("List templates", reply=ListedTemplate, lists=True)
    def get(self, request: Request, org_id: str) -> Response:
        return self.whole_list([_shown(listed) for listed in templates.catalogue(access_org(self.actor, org_id).id)])

    @endpoint("Add a template", body=Template, reply=ListedTemplate, creates=True)
    def post(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        given = self.body(Template)
        made = self.once(given, lambda: templates.create_template(org, given, actor=self.actor).id)
        return respond(_shown(templates.Listed(given, made)), 201)


class OneTemplate(ApiView):
    @endpoint("Remove a template", reply=None)
    def delete(self, request: Request, org_id: str, template_id: str) -> Response:
        row = find(CommandTemplate.objects.filter(org=access_org(self.actor, org_id)), template_id)
        templates.remove_template(row, actor=self.actor)
        return Response(status=204)


class PermissionRequest(Reply):
    id: str
    device: str = Field(validation_alias="device_id")
    conversation: str = Field(validation_alias="conversation_id")
    run: TextOrNull = Field(validation_alias="run_id")
    state: models.PermissionRequest.State
    revision: int
    items: list[Item]
    reason: str = Field(description="AI-generated: the model's own words.")
    model: str
    receipt: requests.Receipt | None
    created_at: datetime
    expires_at: datetime

    @field_validator("receipt", mode="wrap")
    @classmethod
    def _null_if_damaged(cls, stored: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(stored)
        except ValidationError:
            return None


class Grant(Reply):
    id: str
    device: str = Field(validation_alias="device_id")
    holder: str = Field(
        validation_alias="holder_id", description="A conversation, a run, or a task for each of its runs."
    )
    live: bool
    operations: list[str]
    resources: list[str]
    exports: list[str]
    standing: dict[str, Any] | None = Field(description="The exact template command that is approved in advance.")
    uses: int
    uses_left: int
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class RequestFilter(BaseModel):
    device: Id | None = None
    state: Annotated[models.PermissionRequest.State, BeforeValidator(lowered)] | None = None


class PermissionRequests(ApiView):
    @endpoint("List permission requests", query=RequestFilter, reply=PermissionRequest, lists=True)
    def get(self, request: Request) -> Response:
        rows = visible_requests(self.actor).filter(**self.query(RequestFilter).model_dump(exclude_none=True))
        return self.page(rows, PermissionRequest.model_validate, "-created_at")


class OnePermissionRequest(ApiView):
    @endpoint("Show a permission request", reply=PermissionRequest)
    def get(self, request: Request, request_id: str) -> Response:
        return respond(PermissionRequest.model_validate(access_request(self.actor, request_id)))


class Decide(ApiView):
    @endpoint("Decide a permission request", body=requests.Decision, reply=requests.Receipt)
    def post(self, request: Request, request_id: str) -> Response:
        asked = access_request(self.actor, request_id)
        return respond(requests.decide(asked, self.body(requests.Decision), actor=self.actor))


class GrantFilter(BaseModel):
    device: Id | None = None
    live: bool | None = None


class Grants(ApiView):
    @endpoint("List grants", query=GrantFilter, reply=Grant, lists=True)
    def get(self, request: Request) -> Response:
        rows = visible_grants(self.actor).filter(**self.query(GrantFilter).model_dump(exclude_none=True))
        return self.page(rows, Grant.model_validate, "-created_at")


class RevokeGrant(ApiView):
    @endpoint("Revoke a grant", reply=Grant)
    def post(self, request: Request, grant_id: str) -> Response:
        grant = access_grant(self.actor, grant_id)
        self.body(Empty)
        granting.revoke_grant(grant, actor=self.actor)
        return respond(Grant.model_validate(access_grant(self.actor, grant_id)))
