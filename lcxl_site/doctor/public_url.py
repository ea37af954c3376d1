"""Whether LCXL_PUBLIC_URL leads to this very Manager, as a browser or an agent would find it."""

import json
import secrets
import socket
import ssl
import time
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core import signing
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from apps.portal.health import ANSWER, DOCTOR_HEADER, QUESTION
from edge_agent.protocol import RELEASE
from edge_agent.protocol.enrollment import LINK_PATH
from lcxl_site.doctor.findings import PATIENCE_S, Finding, cause, failed, ok, unused, warning
from lcxl_site.proxy import is_local

RENEW_DAYS = 14
_POINT = "Point the name and the proxy at `lcxl serve`, or correct LCXL_PUBLIC_URL."


def _dial() -> socket.socket:
    """By hand, so that no redirect and no proxy in the environment can lead elsewhere."""
    url = urlsplit(settings.PUBLIC_URL)
    secure = url.scheme == "https"
    return socket.create_connection((url.hostname, url.port or (443 if secure else 80)), PATIENCE_S)


def _ask(nonce: str) -> tuple[int, Any, Any]:
    """The health check's status and JSON, and the certificate."""
    url, certificate = urlsplit(settings.PUBLIC_URL), None
    http = HTTPConnection(url.netloc)
    try:
        http.sock = _dial()
        if url.scheme == "https":
            http.sock = ssl.create_default_context().wrap_socket(http.sock, server_hostname=url.hostname)
            certificate = http.sock.getpeercert()
        http.request(
            "GET", "/healthz", headers={"Host": url.netloc, DOCTOR_HEADER: signing.dumps(nonce, salt=QUESTION)}
        )
        response = http.getresponse()
        try:
            return response.status, json.loads(response.read(1 << 16)), certificate
        except ValueError:
            return response.status, None, certificate
    finally:
        http.close()


def _unreachable(error: Exception) -> Finding:
    if isinstance(error, ssl.SSLCertVerificationError):
        mend = (
            "Give the proxy a current certificate for this name, with its whole chain. For an authority of your own, "
            "set SSL_CERT_FILE here and on each device."
        )
        return failed(f"Its certificate is not trusted: {error.verify_message.rstrip('.')}.", mend)
    if isinstance(error, ssl.SSLError):
        return failed(f"TLS failed: {cause(error)}.", "Put a TLS proxy on that port. The Manager speaks only HTTP.")
    if isinstance(error, socket.gaierror):
        return failed(f"Its name is not known: {cause(error)}.", "Add the name to DNS, or correct LCXL_PUBLIC_URL.")
    mend = (
        "Start the proxy, and open its port in the firewall. Some routers don't let a host reach its own public name."
    )
    return failed(f"{settings.PUBLIC_URL} can't be reached: {cause(error)}.", mend)


def _stranger(status: int, reply: Any) -> Finding:
    if 300 <= status < 400:
        mend = "Set LCXL_PUBLIC_URL to the final address, and have the proxy send `X-Forwarded-Proto: https`."
        return failed(f"It answers with a redirect ({status}), which agents don't follow.", mend)
    if isinstance(reply, dict) and "status" in reply:
        return failed("It leads to another Manager, or to one with other keys.", _POINT)
    if status in (502, 503, 504):
        return failed(f"The proxy can't reach the Manager ({status}).", "Start `lcxl serve` where the proxy looks.")
    return failed(f"What answers there is no Manager ({status}).", _POINT)


def _as_seen(seen: dict[str, str]) -> Iterator[Finding]:
    if (seen["public_url"], seen["release"]) != (settings.PUBLIC_URL, RELEASE):
        found = f"The running Manager is release {seen['release']}, with LCXL_PUBLIC_URL={seen['public_url']}."
        yield failed(found, "Restart every process with this release and these settings.")
    hops, trusted = len(seen["forwarded_for"].split(",")) if seen["forwarded_for"] else 0, int(seen["proxy_count"])
    if hops != trusted:
        found = (
            f"X-Forwarded-For arrives with {hops} address(es), and LCXL_PROXY_COUNT is {trusted}. "
            "Rate limits and the audit log get callers' addresses wrong."
        )
        mend = "Have each proxy add to X-Forwarded-For, and set LCXL_PROXY_COUNT to their number."
        yield failed(found, mend) if hops < trusted else warning(found, mend)


def _upgrade() -> Finding:
    address = "ws" + settings.PUBLIC_URL.removeprefix("http") + LINK_PATH
    try:
        with connect(address, sock=_dial(), proxy=None, open_timeout=PATIENCE_S, close_timeout=1) as link:
            link.recv(PATIENCE_S)
    except (OSError, WebSocketException) as error:
        mend = "Have the proxy use HTTP/1.1 and pass the Upgrade and Connection headers, as docker/nginx.conf does."
        return failed(f"Agents can't open a WebSocket: {cause(error)}.", mend)
    return ok("WebSockets get through.")


def check() -> Iterator[Finding]:
    if not settings.PUBLIC_URL:
        yield unused("LCXL_PUBLIC_URL is not set. Other machines need it to get links that work.")
        return
    nonce = secrets.token_hex(16)
    try:
        status, reply, certificate = _ask(nonce)
    except (OSError, HTTPException) as error:
        yield _unreachable(error)
        return
    try:
        seen = signing.loads(reply["answer"], salt=ANSWER)
    except (KeyError, TypeError, signing.BadSignature):
        seen = {}
    if seen.get("nonce") != nonce:
        yield _stranger(status, reply)
        return
    if status == 200:
        yield ok(f"{settings.PUBLIC_URL} is this Manager.")
    else:
        yield failed(f"This Manager answers, but is not ready: {reply['status']}.", "Its log has the cause.")
    yield from _as_seen(seen)
    if certificate:
        days = int((ssl.cert_time_to_seconds(certificate["notAfter"]) - time.time()) // 86_400)
        found = f"Its certificate is trusted, for {days} more day(s)."
        yield ok(found) if days >= RENEW_DAYS else warning(found, "Renew it, and reload the proxy.")
    elif not is_local(urlsplit(settings.PUBLIC_URL).netloc):
        yield warning("Passwords and terminals travel in clear.", "Put a TLS proxy in front, and use an https address.")
    yield _upgrade()
