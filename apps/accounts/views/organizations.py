from allauth.account.adapter import get_adapter
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from apps.accounts import members, organizations
from apps.accounts.access import roles
from apps.accounts.models import AUDIT_READERS, ROLE_MEANINGS, Membership, Organization, Role
from apps.accounts.views.counts import gauges, used_by
from apps.accounts.views.members import owned_devices
from apps.core.errors import Refusal, parse
from apps.portal.navigation import CHOSEN_ORG
from apps.portal.pages import PageRequest, go, made_once, page, posted, refused


def set_up(request: PageRequest, token: str) -> HttpResponse:
    try:
        organizations.check_setup_token(token)
        if request.method != "POST":
            return render(request, "account/set_up.html", {"token": token})
        given = parse(organizations.NewOrganization, posted(request, "name", "email", "password"))
        get_adapter().login(request, organizations.set_up(token, given))
    except Refusal as refusal:
        return refused(request, refusal)
    return go(request, "home")


@page("POST")
def choose(request: PageRequest, org: Organization) -> HttpResponse:
    request.session[CHOSEN_ORG] = org.id
    return go(request, "home")


@page("GET", "POST")
def own(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        given = parse(organizations.Naming, posted(request, "name"))
        org_id = made_once(request, given.as_json(), lambda: organizations.create_own(given, actor=request.actor).id)
        request.session[CHOSEN_ORG] = org_id
        return go(request, "home", saying=_("You own the new organization %(org)s.") % {"org": given.name})
    context = {
        # Also those that are closed to the person for now, who should learn why.
        "memberships": Membership.objects.filter(user=request.actor.id).select_related("org").order_by("org__name"),
        "open": roles(request.actor),
        "may_found": organizations.may_found(request.actor),
    }
    return render(request, "people/organizations.html", context)


@page("GET", "POST")
def settings(request: PageRequest, org: Organization) -> HttpResponse:
    if request.method == "POST":
        organizations.rename(org, parse(organizations.Naming, posted(request, "name")), actor=request.actor)
        return go(request, "organization", org.id, saying=_("The name is saved."))
    member = members.access_member(org, request.actor.id)
    context = {
        "org": org,
        "member": member,
        "meaning": ROLE_MEANINGS[Role(member.role)],
        "is_last_owner": members.is_last_owner(member),
        "devices": owned_devices(org, request.actor.id),
        "gauges": gauges(org, used_by([org.id])[org.id]) if member.role in AUDIT_READERS else [],
    }
    return render(request, "people/organization.html", context)
