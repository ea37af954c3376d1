from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import operators, organizations, quotas
from apps.accounts.access import access_org, memberships
from apps.accounts.models import Membership, User
from apps.core.errors import Missing
from apps.portal.api import ApiView, Reply, endpoint, respond


class Amounts(Reply):
    devices: int | None
    members: int | None
    model_tokens: int | None


class Organization(Reply):
    id: str
    name: str
    role: str
    quotas: Amounts


class Caller(Reply):
    id: str
    email: str
    kind: str
    instance_operator: bool
    orgs: list[Organization]


def _organization(member: Membership) -> Organization:
    limits = Amounts.model_validate(quotas.limits(member.org))
    return Organization(id=member.org_id, name=member.org.name, role=member.role, quotas=limits)


class Me(ApiView):
    @endpoint("Show the caller", reply=Caller)
    def get(self, request: Request) -> Response:
        user = User.objects.get(pk=self.actor.user_id)
        orgs = [_organization(member) for member in memberships(self.actor).select_related("org")]
        operator = operators.is_operator(self.actor)
        return respond(
            Caller(id=user.id, email=user.email, kind=self.actor.kind, instance_operator=operator, orgs=orgs)
        )


class _OrganizationView(ApiView):
    def current(self, org_id: str, status: int = 200) -> Response:
        for member in memberships(self.actor).filter(org=org_id).select_related("org"):
            return respond(_organization(member), status)
        raise Missing


class Organizations(_OrganizationView):
    @endpoint("List organizations", reply=Organization, lists=True)
    def get(self, request: Request) -> Response:
        return self.page(memberships(self.actor).select_related("org"), _organization, "created_at")

    @endpoint("Make an organization", body=organizations.Naming, reply=Organization, creates=True)
    def post(self, request: Request) -> Response:
        given = self.body(organizations.Naming)
        return self.current(self.once(given, lambda: organizations.create_own(given, actor=self.actor).id), 201)


class OneOrganization(_OrganizationView):
    @endpoint("Show an organization", reply=Organization)
    def get(self, request: Request, org_id: str) -> Response:
        return self.current(org_id)

    @endpoint("Rename an organization", body=organizations.Naming, reply=Organization)
    def patch(self, request: Request, org_id: str) -> Response:
        organizations.rename(access_org(self.actor, org_id), self.body(organizations.Naming), actor=self.actor)
        return self.current(org_id)
