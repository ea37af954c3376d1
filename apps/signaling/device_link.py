"""The socket that an agent holds."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

from apps.connections.models import invitation_topic
from apps.core import keys
from apps.devices import presence
from apps.devices.models import expect_topic, link_topic, watch_topic
from apps.signaling.base import CLOSE_FORBIDDEN, CLOSE_VIOLATION, Consumer, in_database
from apps.signaling.link_session import LinkOver, LinkSession
from apps.updates.models import update_topic
from edge_agent.protocol import VERSIONS
from edge_agent.protocol.frames import (
    MAX_EXPECT_S,
    Challenge,
    Expect,
    Hello,
    ManagerFrame,
    ProtocolViolation,
    Watch,
    Welcome,
    read_agent_frame,
)
from edge_agent.protocol.signatures import Purpose, sign

log = logging.getLogger(__name__)

HELLO_TIMEOUT_S = 30
WATCH_S = 30
CLOSE_RETIRED = 4409


class DeviceLink(Consumer):
    session: LinkSession | None = None
    closed = False

    async def connect(self) -> None:
        await self.accept()
        self.challenge = Challenge(nonce=secrets.token_urlsafe(24))
        await self.write(self.challenge)
        self.start_timer(self._expect_hello())

    async def ended(self) -> None:
        if self.session:
            await in_database(presence.close_link, self.session.link)

    async def write(self, frame: ManagerFrame) -> None:
        await self.send(frame.model_dump_json())

    async def hang_up(self, code: int) -> None:
        self.closed = True
        await self.close(code)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.closed:
            return
        try:
            frame = read_agent_frame(text_data or bytes_data or "")
            if self.session:
                if frame:
                    await self._step(partial(self.session.take, frame))
            elif isinstance(frame, Hello):
                await self._greet(frame)
            else:
                raise ProtocolViolation("the first frame must be a hello")
        except ProtocolViolation as error:
            log.warning(
                "Closing the link of %s: %s", self.session.link.device_id if self.session else "a stranger", error
            )
            await self.hang_up(CLOSE_VIOLATION)

    async def wake(self, message: dict[str, Any]) -> None:
        if self.closed or not self.session:
            return
        if message["topic"] == watch_topic(self.session.link.device_id):
            await self.write(Watch(seconds=WATCH_S))
        elif message["topic"] == expect_topic(self.session.link.device_id):
            await self.write(Expect(seconds=MAX_EXPECT_S))
        elif message["topic"] == invitation_topic(self.session.link.device_id):
            await self._step(self.session.invite)
        elif message["topic"] == update_topic(self.session.link.device_id):
            await self._step(self.session.offer)
        else:
            await self._step(self.session.attend)

    async def _step(self, work: Callable[[], list[ManagerFrame]]) -> None:
        try:
            for frame in await in_database(work):
                await self.write(frame)
        except LinkOver as over:
            if over.refusal:
                await self.write(over.refusal)
            await self.hang_up(CLOSE_FORBIDDEN if over.refusal else CLOSE_RETIRED)

    async def _greet(self, hello: Hello) -> None:
        def authenticate() -> list[ManagerFrame]:
            self.session = LinkSession(hello, self.challenge.nonce)
            link = self.session.link.id
            signature = sign(keys.signing_key(), Purpose.WELCOME, hello.nonce, hello.device, link)
            return [Welcome(version=max(set(hello.versions) & set(VERSIONS)), link=link, signature=signature)]

        await self._step(authenticate)
        if self.session:
            await self.listen_to(
                topic(hello.device) for topic in (link_topic, watch_topic, expect_topic, invitation_topic, update_topic)
            )
            await self._step(self.session.attend)
            self.start_timer(self._retire_older_links(self.session))

    async def _expect_hello(self) -> None:
        await asyncio.sleep(HELLO_TIMEOUT_S)
        if not self.session:
            await self.hang_up(CLOSE_VIOLATION)

    async def _retire_older_links(self, session: LinkSession) -> None:
        await asyncio.sleep(presence.PROBE_S)
        await in_database(presence.retire_older_links, session.link)
        await self._step(session.invite)  # Any that were held back while there were two links.
        await self._step(session.offer)
