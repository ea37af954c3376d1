from allauth.account.adapter import get_adapter
from django.http import HttpResponse
from django.shortcuts import render

from apps.accounts import organizations
from apps.accounts.models import Organization
from apps.core.errors import Refusal, parse
from apps.portal.navigation import CHOSEN_ORG
from apps.portal.pages import PageRequest, go, page, posted, refused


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
