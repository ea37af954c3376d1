"""One viewer's right to act on the desktop. All input, and the clipboard in both directions, passes through here."""

import asyncio

from edge_agent import host
from edge_agent.connections.visit import Visit
from edge_agent.desktop.control import Control
from edge_agent.desktop.keeper import Keeper
from edge_agent.desktop.messages import ClipboardPart, Gesture, Refused
from edge_agent.desktop.pipes import MAX_CLIPBOARD_BYTES, Button, Clipboard, ReleaseAll
from edge_agent.protocol.connections import Deed


class Seat:
    def __init__(self, visit: Visit, worker: Keeper) -> None:
        self.holder: str | None = None
        self.in_control = False
        self._visit, self._worker = visit, worker
        self._control = Control(visit.folder.path, visit.sessions[0].name, visit.invitation.person)
        # A newcomer gets control when it is free. One who lost it or gave it up has to ask.
        self._waiting = not visit.invitation.view_only
        self._wish: bool | None = None
        self._parts: list[str] | None = None
        self._size = 0
        self._gains = asyncio.Semaphore(0)

    def may_act(self) -> bool:
        """Looks afresh, so that nothing gets through between another's taking over and the next `settle`."""
        return self.in_control and self._control.is_mine()

    def wish(self, control: bool) -> None:
        if self._visit.invitation.view_only:
            raise Refused("This connection is only for watching.")
        self._wish = control

    def settle(self) -> None:
        """Called a few times a second, which also bounds how fast control can change hands."""
        wish, self._wish = self._wish, None
        if wish is False:
            self._waiting = False
            self._control.give_up()
        elif wish or self._waiting:
            self._control.take(only_if_free=not wish)
        had, self.in_control, self.holder = self.in_control, self._control.is_mine(), self._control.holder()
        if self.in_control and not had:
            self._waiting = False
            self._gains.release()
        if had and not self.in_control:
            self.release()

    def release(self) -> None:
        self._worker.tell(ReleaseAll())

    def act(self, message: Gesture | ClipboardPart) -> None:
        if not self.may_act():
            self._parts = None
        elif isinstance(message, ClipboardPart):
            self._collect(message)
        elif isinstance(message, Button) and message.down and host.is_shared(self._visit.folder.asking_lock):
            raise Refused("You can't click while the person at the device is being asked about a connection.")
        else:
            self._worker.tell(message)

    def _collect(self, part: ClipboardPart) -> None:
        if part.first:
            self._parts, self._size = [], 0
        if self._parts is None:
            return
        self._parts.append(part.text)
        self._size += len(part.text.encode()) or 1
        if self._size > MAX_CLIPBOARD_BYTES:
            self._parts = None
            raise Refused(f"The clipboard is limited to {MAX_CLIPBOARD_BYTES >> 20} MiB of text.")
        if part.last:
            self._worker.tell(Clipboard(text="".join(self._parts)))
            self._parts = None

    def drop_clipboard(self) -> None:
        """After a refused message, which may have been one of its parts."""
        self._parts = None

    async def audit(self) -> None:
        while await self._gains.acquire():
            await self._visit.note(Deed(what="control", outcome="succeeded"))
