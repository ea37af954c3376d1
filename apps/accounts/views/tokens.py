from allauth.account.adapter import get_adapter
from django.http import HttpResponse
from django.shortcuts import render

from apps.accounts import organizations, tokens
from apps.accounts.models import Organization
from apps.core.errors import Refusal, find, parse
from apps.portal.navigation import CHOSEN_ORG
from apps.portal.pages import PageRequest, go, made_once, page, paged, posted, refused, show, stay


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
def api_tokens(request: PageRequest, org: Organization) -> HttpResponse:
    if request.method == "POST":
        given = parse(tokens.NewApiToken, posted(request, "name"))
        secret = made_once(
            request, given.as_json(), lambda: tokens.create_api_token(org, given, actor=request.actor)[1]
        )
        return render(request, "settings/_new_token.html", {"name": given.name, "secret": secret})
    rows = tokens.api_tokens(request.actor, org).filter(revoked_at=None).order_by("-created_at")
    return show(request, "settings/tokens.html", "settings/_tokens.html", {"org": org, "page": paged(request, rows)})


@page("POST")
def revoke_api_token(request: PageRequest, org: Organization, token_id: str) -> HttpResponse:
    tokens.revoke_api_token(find(tokens.api_tokens(request.actor, org), token_id), actor=request.actor)
    return stay(request, "api-tokens", org.id)
