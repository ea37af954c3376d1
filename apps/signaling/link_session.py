"""The Manager's side of one authenticated link: frames in, frames out. It knows nothing of sockets."""

import secrets
import time

from apps.actions import dispatch, receipts
from apps.blocklist.sync import Sync
from apps.connections import lifecycle
from apps.devices import presence
from apps.devices.models import Link
from apps.updates import lifecycle as updates
from edge_agent.protocol.frames import (
    Ack,
    AgentFrame,
    Alive,
    Disconnected,
    Heartbeat,
    Hello,
    ManagerFrame,
    Output,
    Probe,
    ProtocolViolation,
    Refused,
    Report,
    Stop,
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
        # By nonce, the other link that each probe was about.
        self._probes: dict[str, str] = {}
        self._stops_sent: set[str] = set()
        self._rules = Sync(link)
        dispatch.ask_about_everything(link)
        self._note_update()

    def _note_update(self) -> None:
        if self._readiness.updates and self._readiness.updates.last:
            updates.take_progress(self.link, self._readiness.updates.last)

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
                    self._note_update()
            case Report():
                receipts.take_report(self.link, frame)
                return [Ack(action=frame.action)] if frame.ending else []
            case Output():
                receipts.take_output(self.link, frame)
            case Alive() if frame.nonce in self._probes:
                presence.note_alive(self.link, self._probes[frame.nonce])
            case Disconnected():
                lifecycle.end_from_link(self.link, frame.connection, frame.reason)
            case Hello():
                raise ProtocolViolation("a link has one hello")
        return []

    def invite(self) -> list[ManagerFrame]:
        return [*lifecycle.invitations(self.link, self._clock_ms())]

    def offer(self) -> list[ManagerFrame]:
        if not self._readiness.updates:
            return []  # The agent knows no such frame.
        return [*updates.offers(self.link, self._readiness.updates.last, self._clock_ms())]

    def attend(self) -> list[ManagerFrame]:
        """Whatever the database now says is to be done on this link."""
        columns = ("id", "opened_at", "alive_beside", "device__revoked_at", "device__cloned_at")
        listed = ("device__org", "device__org__blocklist__revision", "device__org__blocklist__digest")
        rows = Link.objects.filter(device=self.link.device_id).values_list(*columns, *listed, named=True)
        own = next((row for row in rows if row.id == self.link.id), None)
        if any(row.device__revoked_at for row in rows):
            raise LinkOver(presence.REVOKED)
        if own is None:
            raise LinkOver
        # The rules go first, so that the device checks what follows against them.
        frames: list[ManagerFrame] = [*self._rules.frames(self._readiness.blocklist, *own[len(columns) :])]
        for row in rows:
            if (row.opened_at > own.opened_at or row.alive_beside == own.id) and row.id not in self._probes.values():
                frames.append(probe := Probe(nonce=secrets.token_urlsafe(16)))
                self._probes[probe.nonce] = row.id
        if own.device__cloned_at and len(rows) > 1:
            stops = dispatch.stranded_stops(self.link) - self._stops_sent
            self._stops_sent |= stops
            frames += [Stop(action=action_id) for action_id in sorted(stops)]
        return [*frames, *dispatch.drain(self.link, self._clock_ms)]
