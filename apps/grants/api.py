from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.access import access_org
from apps.core.errors import find
from apps.grants import policy, templates
from apps.grants.models import CommandTemplate
from apps.portal.api import ApiView, Reply, endpoint, respond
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
