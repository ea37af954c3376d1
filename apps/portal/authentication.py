from dataclasses import dataclass
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from apps.accounts.tokens import token_actor
from apps.audit.actors import Actor


@dataclass(frozen=True)
class TokenHolder:
    """Stands where DRF keeps the user, so that nothing can mistake a token for its person."""

    actor: Actor
    is_authenticated = True


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[TokenHolder, None] | None:
        scheme, _, secret = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer":
            return None
        if actor := token_actor(secret.strip()):
            return TokenHolder(actor), None
        raise AuthenticationFailed("The API token is unknown or was revoked.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerTokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerToken
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
