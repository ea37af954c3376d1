from django.http import HttpResponse
from django.shortcuts import render

from apps.accounts import tokens
from apps.accounts.models import Organization
from apps.core.errors import find, parse
from apps.portal.pages import PageRequest, made_once, page, paged, posted, show, stay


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
