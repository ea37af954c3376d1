"""The provider of single sign-on, from the `LCXL_OIDC_*` settings."""

import contextlib
import hashlib
import ipaddress
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from pydantic import HttpUrl

from lcxl_site import environment as env

_DISCOVERY = "/.well-known/openid-configuration"


def _issuer(text: str) -> str:
    if "://" not in text:
        raise ValueError("must begin with https://, as in https://login.example.com/realms/staff")
    url = urlsplit(str(HttpUrl(text)))
    if url.query or url.fragment or url.username:
        raise ValueError("must have no user name, query or fragment")
    is_local = url.hostname == "localhost"
    with contextlib.suppress(ValueError):
        is_local = ipaddress.ip_address(url.hostname or "").is_loopback
    if url.scheme != "https" and not is_local:
        raise ValueError("must begin with https://, since only TLS proves who answers")
    return url.geturl().rstrip("/").removesuffix(_DISCOVERY)


def providers() -> list[dict[str, Any]]:
    """None or one, in django-allauth's form."""
    given = {
        "LCXL_OIDC_ISSUER": env.setting("LCXL_OIDC_ISSUER", _issuer, ""),
        "LCXL_OIDC_CLIENT_ID": env.setting("LCXL_OIDC_CLIENT_ID", str, ""),
        "LCXL_OIDC_CLIENT_SECRET": env.setting("LCXL_OIDC_CLIENT_SECRET", str, ""),
    }
    present = [name for name, value in given.items() if value]
    if not present:
        return []
    for name in sorted(given.keys() - present):
        raise ImproperlyConfigured(f"{name}: must be set, because {present[0]} is")
    issuer, client_id, secret = given.values()
    return [
        {
            # A subject means something only to its issuer, so another issuer's never matches an old link.
            "provider_id": f"oidc-{hashlib.sha256(issuer.encode()).hexdigest()[:16]}",
            "name": env.setting("LCXL_OIDC_NAME", str, urlsplit(issuer).hostname or ""),
            "client_id": client_id,
            "secret": secret,
            "settings": {"server_url": issuer + _DISCOVERY, "issuer": issuer, "oauth_pkce_enabled": True},
        }
    ]
