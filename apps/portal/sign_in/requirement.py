"""Whether an organization requires a second factor: its settings page, and its REST route."""

from django.http import HttpResponse
from django.utils.translation import gettext as _
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import factors
from apps.accounts.access import access_org, require_admin
from apps.accounts.models import Organization
from apps.core.errors import parse
from apps.portal.api import ApiView, Reply, endpoint, respond
from apps.portal.pages import PageRequest, page, paged, show, stay

_LOOKING = "see who has a second factor"


class SignInRules(Reply):
    require_two_factor: bool
    members_without_a_factor: list[str] = Field(description="Their user ids.")


def _shown(org: Organization) -> Response:
    without = list(factors.members_without(org).values_list("user", flat=True))
    return respond(SignInRules(require_two_factor=org.require_two_factor, members_without_a_factor=without))


class Rules(ApiView):
    @endpoint("Show the sign-in rules", reply=SignInRules)
    def get(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        require_admin(self.actor, org.id, _LOOKING)
        return _shown(org)

    @endpoint("Change the sign-in rules", body=factors.Requirement, reply=SignInRules)
    def patch(self, request: Request, org_id: str) -> Response:
        org = access_org(self.actor, org_id)
        factors.set_requirement(org, self.body(factors.Requirement), actor=self.actor)
        return _shown(org)


@page("GET", "POST")
def rules(request: PageRequest, org: Organization) -> HttpResponse:
    require_admin(request.actor, org.id, _LOOKING)
    if request.method == "POST":
        given = parse(factors.Requirement, {"require_two_factor": request.POST.get("require_two_factor") == "true"})
        factors.set_requirement(org, given, actor=request.actor)
        return stay(request, "sign-in-rules", org.id, saying=_("Saved."))
    without = factors.members_without(org)
    context = {"org": org, "page": paged(request, without), "lacks": without.filter(user=request.actor.id).exists()}
    return show(request, "account/rules.html", "account/_rules.html", context)
