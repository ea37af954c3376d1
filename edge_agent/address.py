"""The Manager's address, and how it may be reached."""

import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from edge_agent.errors import AgentError

Address = IPv4Address | IPv6Address


def clean_url(typed: str) -> str:
    """The one form of a Manager's URL. With no scheme it is https, or http on loopback."""
    text = typed.strip()
    problem = AgentError(f"{text!r} is not a Manager's address. It should look like https://lcxl.example.com.")
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise problem from None
    scheme = parts.scheme or ("http" if _names_loopback(host) else "https")
    if scheme not in ("http", "https") or not host or " " in text or "@" in parts.netloc or parts.query:
        raise problem
    netloc = f"[{host}]" if ":" in host else host
    if port not in (None, 443 if scheme == "https" else 80):
        netloc += f":{port}"
    return f"{scheme}://{netloc}{parts.path.rstrip('/')}"


def check_route(url: str, *, allow_plain: bool) -> bool:
    """Look the host up and apply `may_use_proxy`. Blocks."""
    host = urlsplit(url).hostname
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError as error:
        if url.startswith("http:") and not allow_plain:
            raise AgentError(f"Cannot look up {host}: {error.strerror}.") from None
        found = []  # A proxy may know the name.
    return may_use_proxy(url, [str(entry[4][0]) for entry in found], allow_plain=allow_plain)


def may_use_proxy(url: str, addresses: Sequence[str], *, allow_plain: bool) -> bool:
    """Whether the system's proxy applies. Raises if the route would be unencrypted and public."""
    host = urlsplit(url).hostname or ""
    parsed = [_parse(address) for address in addresses]
    if url.startswith("http:") and not allow_plain:
        if any(address.is_global for address in parsed):
            raise AgentError(
                f"{host} is a public address, and {url} is not encrypted. Use https, or enrol with --allow-plain."
            )
        return False  # A proxy could carry it out of the private network.
    return not (_names_loopback(host) or any(address.is_loopback for address in parsed))


def _parse(text: str) -> Address:
    address = ip_address(text)
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _names_loopback(host: str) -> bool:
    try:
        return _parse(host).is_loopback
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
