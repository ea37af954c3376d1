from datetime import datetime

from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import tokens
from apps.accounts.access import access_org, memberships
from apps.accounts.models import Membership, User
from apps.core.errors import find
from apps.portal.api import ApiView, Empty, Reply, endpoint, respond


class Organization(Reply):
    id: str
    name: str
    role: str


class Caller(Reply):
    id: str
    email: str
    kind: str
    orgs: list[Organization]


class ApiToken(Reply):
    id: str
    name: str
    user_id: str
    created_at: datetime
    last_used_at: datetime | None
    revoked_at: datetime | None


class IssuedToken(Reply):
    id: str
    token: str


def _organization(member: Membership) -> Organization:
    return Organization(id=member.org_id, name=member.org.name, role=member.role)


class Me(ApiView):
    @endpoint("Show the caller", reply=Caller)
    def get(self, request: Request) -> Response:
        user = User.objects.get(pk=self.actor.user_id)
        orgs = [_organization(member) for member in memberships(self.actor).select_related("org")]
        return respond(Caller(id=user.id, email=user.email, kind=self.actor.kind, orgs=orgs))


class Organizations(ApiView):
    @endpoint("List organizations", reply=Organization, lists=True)
    def get(self, request: Request) -> Response:
        return self.page(memberships(self.actor).select_related("org"), _organization, "created_at")


class ApiTokens(ApiView):
    @endpoint("List API tokens", reply=ApiToken, lists=True)
    def get(self, request: Request, org_id: str) -> Response:
        rows = tokens.api_tokens(self.actor, access_org(self.actor, org_id))
        return self.page(rows, ApiToken.model_validate, "-created_at")

    @endpoint("Make an API token", body=tokens.NewApiToken, reply=IssuedToken, creates=True)
    def post(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        given = self.body(tokens.NewApiToken)

        def create() -> str:
            token, secret = tokens.create_api_token(org, given, actor=self.actor)
            return IssuedToken(id=token.id, token=secret).model_dump_json()

        return respond(IssuedToken.model_validate_json(self.once(given, create)), 201)


class RevokeApiToken(ApiView):
    @endpoint("Revoke an API token", reply=ApiToken)
    def post(self, request: Request, org_id: str, token_id: str) -> Response:
        rows = tokens.api_tokens(self.actor, access_org(self.actor, org_id))
        self.body(Empty)
        tokens.revoke_api_token(find(rows, token_id), actor=self.actor)
        return respond(ApiToken.model_validate(find(rows, token_id)))
