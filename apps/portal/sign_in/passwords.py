"""Changing a password, and choosing a forgotten one by mail. That signs nobody in, so a second factor still counts."""

from allauth.account import views as allauth
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse_lazy

from apps.portal.pages import PageRequest, go, page
from apps.portal.sign_in.factors import user_of

_change = allauth.PasswordChangeView.as_view(success_url=reverse_lazy("mfa_index"))
_ask = allauth.PasswordResetView.as_view()
choose = allauth.PasswordResetFromKeyView.as_view(success_url=settings.LOGIN_URL)


def ask(request: HttpRequest) -> HttpResponse:
    if not settings.EMAIL_HOST:
        raise Http404
    response: HttpResponse = _ask(request)
    return response


@page("GET", "POST")
def change(request: PageRequest) -> HttpResponse:
    if not user_of(request).has_usable_password():
        return go(request, "mfa_index")
    response: HttpResponse = _change(request)
    return response
