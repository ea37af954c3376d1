"""Asks each STUN server for an address, and each TURN server for a relay, with credentials as a desktop gets them."""

import asyncio
import ipaddress
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from aioice import stun, turn

from apps.connections.ice import ice_servers
from edge_agent.protocol.connections import IceServer
from lcxl_site.doctor.findings import PATIENCE_S, Finding, cause, failed, ok, unused, warning


class _Listener(asyncio.DatagramProtocol):
    def __init__(self) -> None:
        self.heard: asyncio.Queue[bytes | Exception | None] = asyncio.Queue()

    def datagram_received(self, data: bytes, addr: object) -> None:
        self.heard.put_nowait(data)

    def error_received(self, exc: Exception) -> None:
        self.heard.put_nowait(exc)

    def connection_lost(self, exc: Exception | None) -> None:
        self.heard.put_nowait(exc)


async def _bind(address: tuple[str, int]) -> None:
    request = stun.Message(stun.Method.BINDING, stun.Class.REQUEST)
    transport, listener = await asyncio.get_running_loop().create_datagram_endpoint(_Listener, remote_addr=address)
    try:
        while True:
            transport.sendto(bytes(request))
            with suppress(TimeoutError):
                if isinstance(heard := await asyncio.wait_for(listener.heard.get(), 1), Exception):
                    raise heard
                if stun.parse_message(heard or b"").transaction_id == request.transaction_id:
                    return
    finally:
        transport.close()


async def _allocate(url: str, address: tuple[str, int], server: IceServer) -> Finding:
    secure = url.startswith("turns:")
    over = "tcp" if secure or url.endswith("tcp") else "udp"
    if over == "udp":
        await _bind(address)  # Which, unlike an allocation, learns at once of a closed port.
    relay, listener = await turn.create_turn_endpoint(
        _Listener, address, server.username, server.credential, lifetime=60, ssl=secure or None, transport=over
    )
    relayed, seen_from = (relay.get_extra_info(name)[0] for name in ("sockname", "related_address"))
    relay.close()
    with suppress(TimeoutError):
        await asyncio.wait_for(listener.heard.get(), 1)  # Until the relay is given back.
    resolved = await asyncio.get_running_loop().getaddrinfo(*address)
    public = any(ipaddress.ip_address(each).is_global for each in (seen_from, *(entry[4][0] for entry in resolved)))
    if public and not ipaddress.ip_address(relayed).is_global:
        mend = "Give coturn its public address, with external-ip."
        return warning(f"{url} gave a relay at {relayed}, which other networks can't reach.", mend)
    return ok(f"{url} took the secret, and gave a relay at {relayed}.")


async def _try(url: str, server: IceServer) -> Finding:
    try:
        parts = urlsplit(url.replace(":", "://", 1))
        address = parts.hostname or "", parts.port or (5349 if parts.scheme == "turns" else 3478)
        async with asyncio.timeout(PATIENCE_S):
            if parts.scheme != "stun":
                return await _allocate(url, address, server)
            await _bind(address)
            return ok(f"{url} answers.")
    except stun.TransactionFailed as error:
        if error.response.attributes.get("ERROR-CODE", [0])[0] == 401:
            mend = "Make LCXL_TURN_SECRET the same as coturn's static-auth-secret, and keep their clocks in step."
            return failed(f"{url} refused the secret.", mend)
        return failed(
            f"{url} gave no relay: {cause(error)}.", "Check coturn's port range and quotas. Its log says more."
        )
    except (OSError, ValueError, stun.TransactionError) as error:
        mend = "Start coturn, open its port for UDP and TCP, and check LCXL_ICE_SERVERS."
        return failed(f"{url} doesn't answer: {cause(error)}.", mend)


def check() -> Iterator[Finding]:
    async def try_all() -> list[Finding]:
        return await asyncio.gather(*(_try(url, server) for server in ice_servers("doctor") for url in server.urls))

    yield from asyncio.run(try_all()) or [unused("LCXL_ICE_SERVERS is not set. Desktops on other networks are slower.")]
