from datetime import datetime

from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.access import access_org
from apps.blocklist import rules, sync
from apps.core.errors import find
from apps.portal.api import ApiView, Reply, endpoint, respond
from edge_agent.protocol.blocklist import Rule


class BlockRule(Reply):
    id: str
    pattern: str
    reason: str
    revision: int = Field(description="The revision that added it.")
    created_by_id: str | None
    created_at: datetime


class BlocklistStatus(Reply):
    revision: int = Field(description="Rises with each rule that is added or removed.")
    devices: int
    current: int = Field(description="Devices that hold the present rules.")
    behind: int = Field(description="Devices that will get them when they connect.")
    unable: int = Field(description="Devices whose agent is too old to hold rules. The Manager still checks for them.")


class BlocklistVerdict(Reply):
    blocked: bool
    rule: str | None = Field(description="The name of a built-in rule, or `organization`.")
    explanation: str | None


class Status(ApiView):
    @endpoint("Show how far the blocklist has spread", reply=BlocklistStatus)
    def get(self, request: Request, org_id: str) -> Response:
        rules.access_rules(self.actor, org_id)
        return respond(BlocklistStatus.model_validate(sync.spread(org_id)))


class Rules(ApiView):
    @endpoint("List blocklist rules", reply=BlockRule, lists=True)
    def get(self, request: Request, org_id: str) -> Response:
        return self.page(rules.access_rules(self.actor, org_id), BlockRule.model_validate, "revision")

    @endpoint("Add a blocklist rule", body=Rule, reply=BlockRule, creates=True)
    def post(self, request: Request, org_id: str) -> Response:
        org, rows = access_org(self.actor, org_id), rules.access_rules(self.actor, org_id)
        given = self.body(Rule)
        rule_id = self.once(given, lambda: rules.add_rule(org, given, actor=self.actor).id)
        return respond(BlockRule.model_validate(find(rows, rule_id)), 201)


class OneRule(ApiView):
    @endpoint("Remove a blocklist rule", reply=None)
    def delete(self, request: Request, org_id: str, rule_id: str) -> Response:
        rules.remove_rule(find(rules.access_rules(self.actor, org_id), rule_id), actor=self.actor)
        return Response(status=204)


class Check(ApiView):
    @endpoint("Try a command against the blocklist", body=rules.CommandToTry, reply=BlocklistVerdict)
    def post(self, request: Request, org_id: str) -> Response:
        rules.access_rules(self.actor, org_id)
        match = rules.try_command(access_org(self.actor, org_id), self.body(rules.CommandToTry), actor=self.actor)
        if match is None:
            return respond(BlocklistVerdict(blocked=False, rule=None, explanation=None))
        return respond(BlocklistVerdict(blocked=True, rule=match.rule, explanation=match.explanation))
