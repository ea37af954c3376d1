from django.http import HttpResponse
from django.shortcuts import render

from apps.accounts import tokens
from apps.accounts.models import Organization
from apps.accounts.scopes import Scope
from apps.core.errors import find, parse
from apps.portal.pages import PageRequest, made_once, page, paged, posted, show, stay


@page("GET", "POST")
def api_tokens(request: PageRequest, org: Organization) -> HttpResponse:
    if request.method == "POST":
        form = posted(request, "name", "expires_in_s")
        if "scopes" in request.POST:  # The form always sends a blank one, so that no ticks don't mean no limits.
            form["scopes"] = [scope for scope in request.POST.getlist("scopes") if scope]
        given = parse(tokens.NewApiToken, form)
        secret = made_once(
            request, given.as_json(), lambda: tokens.create_api_token(org, given, actor=request.actor)[1]
        )
        return render(request, "settings/_new_token.html", {"name": given.name, "secret": secret})
    rows = tokens.api_tokens(request.actor, org).filter(revoked_at=None).order_by("-created_at")
    context = {"org": org, "page": paged(request, rows), "scopes": Scope.choices}
    return show(request, "settings/tokens.html", "settings/_tokens.html", context)


@page("POST")
def revoke_api_token(request: PageRequest, org: Organization, token_id: str) -> HttpResponse:
    tokens.revoke_api_token(find(tokens.api_tokens(request.actor, org), token_id), actor=request.actor)
    return stay(request, "api-tokens", org.id)
