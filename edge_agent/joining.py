"""Enrolment: trade a token for a device id and the Manager's key."""

import json
import socket
import urllib.error
import urllib.request
from contextlib import suppress
from http.client import HTTPException

from pydantic import ValidationError

from edge_agent import host
from edge_agent.address import check_route, clean_url
from edge_agent.errors import AgentError, Revoked
from edge_agent.folder import Folder, write_private
from edge_agent.identity import Identity, key_from, new_secret
from edge_agent.protocol import RELEASE
from edge_agent.protocol.base import field_errors
from edge_agent.protocol.enrollment import ENROLL_PATH, KEY_REVOKED, OTHER_MANAGER, EnrollReply, EnrollRequest
from edge_agent.protocol.signatures import Purpose, public_text, sign

TIMEOUT_S = 30
MAX_REPLY_BYTES = 64 << 10


class _OtherManager(AgentError):
    """The server is not the Manager whose key is pinned."""


def enroll(folder: Folder, server: str, token: str, *, name: str | None, force: bool, allow_plain: bool) -> Identity:
    """The saved identity is replaced only once the Manager has answered for the new one."""
    server, token = clean_url(server), token.strip()
    folder.prepare()
    with host.exclusive(folder.editing_lock):
        try:
            current = Identity.load(folder)
        except AgentError:
            if not force:
                raise
            current = None
        allow_plain = allow_plain or bool(current and current.server == server and current.allow_plain)
        use_proxy = check_route(server, allow_plain=allow_plain)

        pinned = current.manager_key if current and not force else None

        def join(secret: str) -> Identity:
            with suppress(_OtherManager):
                reply = _post(server, _request(secret, token, name, pinned), use_proxy=use_proxy)
                if pinned in (None, reply.manager_key):
                    return Identity(**reply.model_dump(), server=server, allow_plain=allow_plain, private_key=secret)
            raise AgentError(
                f"This device is enrolled with another Manager ({current and current.server}), and stays so. "
                f"To leave it for {server}, add --force."
            )

        identity = None
        if current and not force:
            with suppress(Revoked):
                identity = join(current.private_key)
        if not identity:
            try:
                identity = join(_joining_secret(folder, current))
            except Revoked:
                folder.joining_key.unlink()
                identity = join(_joining_secret(folder, current))
        identity.save(folder)
        folder.joining_key.unlink(missing_ok=True)
        return identity


def _joining_secret(folder: Folder, current: Identity | None) -> str:
    """Saved before it is used: if the reply is lost, the next try is known as the same device."""
    with suppress(FileNotFoundError, ValueError):
        secret = folder.joining_key.read_text().strip()
        key_from(secret)
        if not current or secret != current.private_key:
            return secret
    secret = new_secret()
    write_private(folder.joining_key, secret + "\n")
    return secret


def _request(secret: str, token: str, name: str | None, manager_key: str | None) -> EnrollRequest:
    key = key_from(secret)
    public = public_text(key)
    try:
        return EnrollRequest(
            token=token,
            public_key=public,
            signature=sign(key, Purpose.ENROLL, token, public),
            name=socket.gethostname()[:100] if name is None else name,
            manager_key=manager_key,
        )
    except ValidationError as error:
        raise AgentError("; ".join(f"--{key}: {why[0]}" for key, why in field_errors(error).items())) from None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        return None


def opener(*, use_proxy: bool) -> urllib.request.OpenerDirector:
    return urllib.request.build_opener(_NoRedirects, urllib.request.ProxyHandler(None if use_proxy else {}))


def _post(server: str, body: EnrollRequest, *, use_proxy: bool) -> EnrollReply:
    headers = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": f"lcxl-agent/{RELEASE}"}
    request = urllib.request.Request(server + ENROLL_PATH, body.model_dump_json(exclude_none=True).encode(), headers)
    try:
        with opener(use_proxy=use_proxy).open(request, timeout=TIMEOUT_S) as response:
            return EnrollReply.model_validate_json(response.read(MAX_REPLY_BYTES))
    except urllib.error.HTTPError as error:
        with error:
            raise _refusal(server, error) from None
    except ValidationError:
        raise AgentError(f"{server} did not answer as an LCXL Manager does. Check the address.") from None
    except (OSError, HTTPException, ValueError) as error:
        raise AgentError(f"Cannot reach {server}: {getattr(error, 'reason', error)}") from None


def _refusal(server: str, error: urllib.error.HTTPError) -> AgentError:
    if target := error.headers.get("Location"):
        return AgentError(f"{server} redirects to {target!r}. Give the Manager's own address.")
    try:
        body = json.loads(error.read(MAX_REPLY_BYTES))
        code, detail = body["code"], str(body["detail"])
        detail += "".join(f" {key}: {' '.join(why)}" for key, why in (body.get("fields") or {}).items())
    except (OSError, HTTPException, ValueError, KeyError, TypeError, AttributeError):
        return AgentError(f"{server} answered HTTP {error.code}, and not as an LCXL Manager does. Check the address.")
    if code == OTHER_MANAGER:
        return _OtherManager(detail)
    return (Revoked if code == KEY_REVOKED else AgentError)(f"The Manager refused: {detail}")
