"""Reading LCXL_EMAIL_URL and LCXL_EMAIL_FROM."""

from dataclasses import dataclass
from email.headerregistry import HeaderRegistry
from urllib.parse import unquote, urlsplit

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465, "smtps": 465}


@dataclass(frozen=True)
class MailServer:
    host: str = ""
    port: int = 0
    user: str = ""
    password: str = ""
    starttls: bool = False
    tls: bool = False


def server(text: str) -> MailServer:
    """No message repeats the text, which may hold a password."""
    try:
        url = urlsplit(text)
        port = url.port or _PORTS[url.scheme]
    except (KeyError, ValueError):
        url = None
    if url is None or url.scheme not in _PORTS or not url.hostname or url.path.strip("/") or url.query or url.fragment:
        raise ValueError(
            "must look like smtp+tls://USER:PASSWORD@HOST:587, with smtp+tls (STARTTLS), smtp+ssl (TLS) or smtp "
            "(unencrypted), and with special characters in the password percent-encoded"
        )
    user, password = unquote(url.username or ""), unquote(url.password or "")
    return MailServer(url.hostname, port, user, password, url.scheme == "smtp+tls", url.scheme in ("smtp+ssl", "smtps"))


def sender(text: str) -> str:
    header = HeaderRegistry()("From", text)
    if header.defects or len(getattr(header, "addresses", ())) != 1:
        raise ValueError("must be one address, as in lcxl@example.com or LCXL <lcxl@example.com>")
    return text
