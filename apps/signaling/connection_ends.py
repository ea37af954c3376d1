"""The two sockets of a connection. `edge_agent.protocol.connections` says what passes on them."""

import asyncio
import json
import secrets
from typing import Any

from django.utils import translation

from apps.accounts.access import signed_in
from apps.connections import endings, lifecycle
from apps.connections.access import access_own_connection, guests_connection
from apps.connections.ice import ice_servers
from apps.connections.models import Connection
from apps.core import keys
from apps.core.errors import Missing
from apps.signaling.base import CLOSE_FORBIDDEN, CLOSE_VIOLATION, Consumer, in_database
from apps.signaling.pairing import Broken, Pairing, Replaced, Side
from edge_agent.protocol import connections as wire
from edge_agent.protocol.frames import Challenge, ProtocolViolation
from edge_agent.protocol.signatures import Purpose, sign, verify
from edge_agent.protocol.terms import ConnectionKind

JOIN_TIMEOUT_S = 30
CLOSE_ENDED, CLOSE_DIAL_AGAIN, CLOSE_REPLACED = 1000, 4000, 4409


class _End(Consumer):
    connection: Connection
    pairing: Pairing | None = None
    closed = False

    @property
    def may_pair(self) -> bool:
        return True

    async def begin(self, connection: Connection, side: Side, line: str) -> None:
        self.connection = connection
        self.pairing = Pairing(self.channel_layer, self.channel_name, side, connection.id, line)
        await self.listen_to([*connection.ending_topics, self.pairing.topic])
        await self._look()
        self.start_timer(self._keep_looking())

    async def dispatch(self, message: dict[str, Any]) -> None:
        try:
            if not self.closed or message["type"] == "websocket.disconnect":
                await super().dispatch(message)
        except Broken as broken:
            await self._part(broken)
        except ProtocolViolation:
            await self.hang_up(CLOSE_VIOLATION)

    async def ended(self) -> None:
        if self.pairing:
            await self.pairing.leave()

    async def hang_up(self, code: int) -> None:
        if not self.closed:
            self.closed = True
            await self.ended()
            await self.close(code)

    async def _part(self, broken: Broken) -> None:
        # The partner may have left because the connection has ended, and then nobody should dial again.
        await self._check()
        await self.hang_up(CLOSE_REPLACED if isinstance(broken, Replaced) else CLOSE_DIAL_AGAIN)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        message = wire.read_to_manager(text_data) if text_data is not None else bytes_data
        if self.pairing and isinstance(message, bytes):
            await self.pairing.send(message)
        elif self.pairing and isinstance(message, wire.Took):
            await self.pairing.took(message.total)
        else:
            await self.take(message)

    async def take(self, message: wire.ToManager | bytes | None) -> None:
        raise ProtocolViolation("not expected here")

    async def relay(self, event: dict[str, Any]) -> None:
        assert self.pairing
        if not self.may_pair:
            return
        match heard := await self.pairing.hear(event):
            case bytes():
                await self.send(bytes_data=heard)
            case wire.Paired() if self.connection.kind == ConnectionKind.DESKTOP:
                await self.send(wire.Paired(ice_servers=ice_servers(self.connection.id)).model_dump_json())
            case wire.Paired() | wire.Took():
                await self.send(heard.model_dump_json())

    async def wake(self, message: dict[str, Any]) -> None:
        await self._check()

    async def _check(self) -> None:
        connection = self.connection = await in_database(self.load)
        if self.closed:
            return
        if connection.has_ended:
            with translation.override(self.language()):
                told = endings.told(connection)
            await self.send(json.dumps({"type": "ended"} | told))
            await self.hang_up(CLOSE_ENDED)
        else:
            await self.holds()

    def load(self) -> Connection:
        return lifecycle.check(self.connection.id)

    async def holds(self) -> None:
        await self.send(wire.Lease().model_dump_json())

    async def _look(self) -> None:
        await self._check()
        if self.pairing and self.may_pair and not self.closed:
            await self.pairing.tick()

    async def _keep_looking(self) -> None:
        try:
            while not self.closed:
                await asyncio.sleep(wire.RENEW_S)
                await self._look()
        except Exception:  # Also where access can't be checked. No lease is renewed until it can.
            await self.hang_up(CLOSE_DIAL_AGAIN)


class ViewerEnd(_End):
    async def connect(self) -> None:
        def admit() -> Connection:
            sign_in, connection_id = self.sign_in(), self.scope["url_route"]["kwargs"]["connection_id"]
            if as_guest := guests_connection(sign_in, connection_id):
                return as_guest
            if not sign_in or not (actor := signed_in(sign_in)):
                raise Missing
            return access_own_connection(actor, sign_in, connection_id)

        try:
            connection = await in_database(admit)
        except Missing:
            await self.close()
            return
        await self.accept()
        await self.begin(connection, "viewer", wire.MAIN_LINE)

    async def holds(self) -> None:
        await super().holds()
        if self.connection.state == Connection.State.ASKING:
            await self.send(wire.Progress(state="asking").model_dump_json())


class DeviceEnd(_End):
    @property
    def may_pair(self) -> bool:
        return self.connection.state == Connection.State.OPEN

    async def connect(self) -> None:
        await self.accept()
        self.challenge = Challenge(nonce=secrets.token_urlsafe(24))
        await self.send(self.challenge.model_dump_json())
        self.start_timer(self._expect_join())

    async def _expect_join(self) -> None:
        await asyncio.sleep(JOIN_TIMEOUT_S)
        if not self.pairing:
            await self.hang_up(CLOSE_VIOLATION)

    def load(self) -> Connection:
        lifecycle.renew(connection := super().load())
        return connection

    async def take(self, message: wire.ToManager | bytes | None) -> None:
        match message:
            case wire.Join() if not self.pairing:
                await self._join(message)
            case _ if not self.pairing:
                raise ProtocolViolation("the first message must be a join")
            case wire.Progress():
                await in_database(lifecycle.advance, self.connection, Connection.State(message.state))
                await self._look()
            case wire.Note():
                actor = self.connection.holder
                if await in_database(lifecycle.take_note, self.connection, message, actor=actor):
                    await self.send(wire.Noted(number=message.number).model_dump_json())
                else:
                    await self._check()
            case wire.Ended():
                actor = self.connection.device.actor
                await in_database(lifecycle.end, self.connection, message.reason, message.detail, actor=actor)

    async def _join(self, join: wire.Join) -> None:
        found = await in_database(Connection.objects.select_related("device").filter(pk=join.connection).first)
        signed = (keys.public_key(), self.challenge.nonce, join.connection)
        if not found or not verify(found.device.public_key, join.signature, Purpose.JOIN, *signed):
            await self.hang_up(CLOSE_FORBIDDEN)
            return
        signature = sign(keys.signing_key(), Purpose.JOINED, join.nonce, join.connection)
        # One that has ended is told so in place of a welcome, so that nobody at the device is asked about it.
        if not (await in_database(lifecycle.check, found.id)).has_ended:
            await self.send(wire.Joined(signature=signature).model_dump_json())
        await self.begin(found, "device", join.line)
