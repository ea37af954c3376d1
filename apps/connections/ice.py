"""STUN and TURN servers for a desktop's two ends, with credentials as coturn's `use-auth-secret` expects them."""

import base64
import hmac
import time

from django.conf import settings

from edge_agent.protocol.connections import IceServer

# The time in which a relay may be set up. One that is up stays up.
CREDENTIAL_S = 300


def ice_servers(connection_id: str) -> list[IceServer]:
    stun = [url for url in settings.ICE_URLS if url.startswith("stun")]
    servers = [IceServer(urls=stun)] if stun else []
    if turn := [url for url in settings.ICE_URLS if url.startswith("turn")]:
        username = f"{int(time.time()) + CREDENTIAL_S}:{connection_id}"
        password = hmac.digest(settings.TURN_SECRET.encode(), username.encode(), "sha1")
        servers.append(IceServer(urls=turn, username=username, credential=base64.b64encode(password).decode()))
    return servers
