"""The few REST routes that a guest's pages use. Every other route knows nothing of guests."""

from typing import Any

from drf_spectacular.authentication import SessionScheme
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from apps.connections.access import redeemed_in
from apps.connections.endings import CODE_ENDED
from apps.core.language import translated
from apps.portal.api import ApiView
from apps.portal.authentication import BearerToken, TokenHolder


class GuestOrPerson(SessionAuthentication):
    """A browser may be both, so a guest's page says which it means."""

    def authenticate(self, request: Request) -> Any:
        if "X-Guest" not in request.headers:
            return super().authenticate(request)
        if not (code := redeemed_in(request.session)):
            raise AuthenticationFailed(translated(CODE_ENDED))
        self.enforce_csrf(request)
        return TokenHolder(code.guest, scopes=None), None


class GuestOrPersonScheme(SessionScheme):  # type: ignore[no-untyped-call]
    target_class = GuestOrPerson  # type: ignore[assignment]
    name = "guestOrPerson"
    priority = 0


class OpenToGuests(ApiView):
    authentication_classes = (BearerToken, GuestOrPerson)
