"""Single sign-on: leaving for the provider, coming back, and linking by hand.

What comes back goes through django-allauth's ordinary sign-in, so a second factor is still asked for.
"""

import logging
from collections.abc import Callable
from typing import Any

from allauth.account.decorators import reauthentication_required
from allauth.account.utils import get_next_redirect_url
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from allauth.socialaccount.providers.base import AuthProcess
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import Resolver404, resolve
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST

from apps.accounts import single_sign_on
from apps.accounts.models import User
from apps.core import limits
from apps.core.errors import Forbidden, Missing, Refusal
from apps.portal.pages import PageRequest, View, go, page
from apps.portal.sign_in.callers import caller
from apps.portal.sign_in.provider import Exchange, configured

log = logging.getLogger(__name__)

STARTS_PER_MINUTE = 30
recently_confirmed: Callable[[View], View] = reauthentication_required(app="allauth.mfa")


def linked(user: User) -> QuerySet[SocialAccount]:
    return single_sign_on.links(user, (configured() or {}).get("provider_id", ""))


def _exchange(request: HttpRequest) -> Exchange:
    if not (provider := configured()):
        raise Http404
    return Exchange(request, provider["provider_id"])


def _turned_away(request: HttpRequest, reason: str, status: int) -> HttpResponse:
    return render(request, "account/turned_away.html", {"reason": reason}, status=status)


def _failed(request: HttpRequest, cause: object) -> HttpResponse:
    log.warning("Single sign-on failed: %s", cause)
    return _turned_away(request, _("The exchange with the provider failed. The Manager's log has the cause."), 502)


@require_POST
def start(request: HttpRequest) -> HttpResponse:
    if request.POST.get("process") == AuthProcess.CONNECT:
        return recently_confirmed(_leave)(request, AuthProcess.CONNECT)
    return _leave(request, AuthProcess.LOGIN)


def _leave(request: HttpRequest, process: str) -> HttpResponse:
    """By a page: each hop of a form's redirects is held to `form-action`, and a provider's hops can't be known."""
    provider = _exchange(request).get_provider()
    try:
        limits.spend("sign-ins", caller(request), per_minute=STARTS_PER_MINUTE)
        address = provider.redirect(request, process, next_url=get_next_redirect_url(request)).url
    except Refusal as refusal:
        return _turned_away(request, refusal.shown()["detail"], refusal.status)
    except (OSError, OAuth2Error) as error:
        return _failed(request, error)
    response = render(request, "account/leaving.html", {"address": address, "provider": provider.name})
    response["Refresh"] = f"0; url={address}"
    return response


@require_GET
def come_back(request: HttpRequest) -> HttpResponse:
    response: HttpResponse = OAuth2CallbackView.adapter_view(_exchange(request))(request)
    return response


@page("GET", "POST")
@recently_confirmed
def link(request: PageRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    if not (provider := configured()):
        raise Missing
    if request.method == "POST":
        single_sign_on.unlink(request.user, provider["provider_id"])
        return go(request, "mfa_index", saying=_("Single sign-on was unlinked."))
    template = "account/unlink.html" if linked(request.user).exists() else "account/link.html"
    return render(request, template, {"provider": provider["name"]})


def _invitation_at(address: str) -> str | None:
    try:
        match = resolve(address)
    except Resolver404:
        return None
    return next(iter(match.kwargs.values())) if match.url_name == "invitation" else None


class IdentityAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: PageRequest, login: SocialLogin) -> None:
        identity = single_sign_on.Identity(
            provider=login.account.provider,
            subject=login.account.uid,
            email=login.account.extra_data["userinfo"].get("email") or "",  # As sent: allauth folds its own copy.
            email_is_verified=any(each.verified for each in login.email_addresses),
        )
        try:
            if login.state["process"] == AuthProcess.CONNECT:
                if not isinstance(request.user, User):
                    raise Forbidden("You were signed out meanwhile.")
                single_sign_on.link(request.user, identity, how="by_hand")
                raise ImmediateHttpResponse(go(request, "mfa_index", saying=_("Single sign-on is linked.")))
            if not login.is_existing:
                login.account = single_sign_on.link_by_address(identity) or self._join(identity, login)
                login.user = login.account.user
        except Refusal as refusal:
            raise ImmediateHttpResponse(_turned_away(request, refusal.shown()["detail"], refusal.status)) from None

    def _join(self, identity: single_sign_on.Identity, login: SocialLogin) -> SocialAccount:
        if not (secret := _invitation_at(login.state.pop("next", "/"))):
            raise Forbidden(f"There is no account for {identity.email}. Ask an admin for an invitation.")
        return single_sign_on.join(identity, secret)

    def on_authentication_error(
        self, request: HttpRequest, provider: object, error: str = "", exception: object = None, **more: Any
    ) -> None:
        if exception:
            raise ImmediateHttpResponse(_failed(request, exception))
        if request.GET.get("error") == "access_denied":
            raise ImmediateHttpResponse(_turned_away(request, _("It was cancelled or denied at the provider."), 403))
        if "state" in more["extra_context"]:
            raise ImmediateHttpResponse(_failed(request, f"it answered {request.GET.get('error', '')[:100]!r}"))
        reason = _("It took too long, or began in another browser. Try again.")
        raise ImmediateHttpResponse(_turned_away(request, reason, 400))
