"""The Manager's side of one authenticated link: frames in, frames out. It knows nothing of sockets."""

import secrets
import time

from apps.actions import dispatch, receipts
from apps.devices import presence
from apps.devices.models import Link
from edge_agent.protocol.frames import (
    Ack,
    AgentFrame,
    Alive,
    Heartbeat,
    Hello,
    ManagerFrame,
    Output,
    Probe,
    ProtocolViolation,
    Refused,
    Report,
)


class LinkOver(Exception):
    """The socket is to be closed, after the refusal if there is one."""

    def __init__(self, refusal: Refused | None = None) -> None:
        self.refusal = refusal


def _monotonic_ms() -> int:
    return time.monotonic_ns() // 1_000_000


class LinkSession:
    def __init__(self, hello: Hello, nonce: str) -> None:
        self._clock_origin = _monotonic_ms()
        link = presence.open_link(hello, nonce)
        if isinstance(link, Refused):
            raise LinkOver(link)
        self.link = link
        self._readiness = hello.readiness
        self._probe = Probe(nonce=secrets.token_urlsafe(16))
        self._probed_for: set[str] = set()
        dispatch.ask_about_everything(link)

    def _clock_ms(self) -> int:
        """The link's clock as the device has it. It was read before it got here, so this is never ahead of it."""
        return _monotonic_ms() - self._clock_origin

    def take(self, frame: AgentFrame) -> list[ManagerFrame]:
        match frame:
            case Heartbeat():
                self._clock_origin = _monotonic_ms() - frame.clock_ms
                if not presence.renew(self.link, frame):
                    raise LinkOver
                if frame.readiness != self._readiness:
                    presence.update_readiness(self.link, frame.readiness)
                    self._readiness = frame.readiness
            case Report():
                receipts.take_report(self.link, frame)
                return [Ack(action=frame.action)] if frame.ending else []
            case Output():
                receipts.take_output(self.link, frame)
            case Alive() if frame.nonce == self._probe.nonce:
                presence.flag_clone(self.link)
            case Hello():
                raise ProtocolViolation("a link has one hello")
        return []

    def attend(self) -> list[ManagerFrame]:
        """Whatever the database now says is to be done on this link."""
        rows = Link.objects.filter(device=self.link.device_id).values_list("pk", "opened_at", "device__revoked_at")
        if any(revoked for _, _, revoked in rows):
            raise LinkOver(presence.REVOKED)
        if self.link.id not in [pk for pk, _, _ in rows]:
            raise LinkOver
        newer = {pk for pk, opened_at, _ in rows if opened_at > self.link.opened_at} - self._probed_for
        self._probed_for |= newer
        return [*([self._probe] if newer else []), *dispatch.drain(self.link, self._clock_ms)]
