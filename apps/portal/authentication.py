from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from apps.accounts import tokens
from apps.audit.actors import Actor


@dataclass(frozen=True)
class TokenHolder:
    """Stands where DRF keeps the user, so that nothing can mistake a token for its person."""

    actor: Actor
    scopes: list[str] | None
    is_authenticated = True


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[TokenHolder, None] | None:
        scheme, _space, secret = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer":
            return None
        token = tokens.token_of(secret.strip())
        if token and tokens.admit(token):
            return TokenHolder(token.actor, token.scopes), None
        if token and token.expired:
            raise AuthenticationFailed(_("The API token has expired."))
        raise AuthenticationFailed(_("The API token is unknown or was revoked."))

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerTokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerToken
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
