"""Input on its way to the shell. It waits here while a program doesn't read, so that Ctrl-C can pass it."""

import asyncio

from edge_agent.terminal.console import Console

CTRL_C = b"\x03"
# The page sends less than this ahead. For one that sends more, Ctrl-C waits its turn.
MAX_WAITING_BYTES = 256 << 10
_PASTE_START, _PASTE_END = b"\x1b[200~", b"\x1b[201~"


class Keyboard:
    def __init__(self, console: Console) -> None:
        self.received = 0
        self._console = console
        self._waiting = bytearray()
        self._filled, self._drained = asyncio.Event(), asyncio.Event()
        self._tail, self._mid_paste = b"", False

    @property
    def done(self) -> int:
        """How many of the bytes received no longer wait here."""
        return self.received - len(self._waiting)

    async def progress(self, beyond: int) -> int:
        while self.done < beyond:
            self._drained.clear()
            await self._drained.wait()
        return self.done

    async def take(self, data: bytes) -> int:
        """How many waiting bytes were dropped, which only a Ctrl-C by itself does."""
        dropped = 0
        if data == CTRL_C:
            dropped = len(self._waiting)
            self._waiting.clear()
            if not self._console.interrupt():
                # An editor would otherwise take all that follows as part of the paste.
                self._waiting += _PASTE_END * self._mid_paste + CTRL_C
            self._mid_paste = False
        else:
            await self.progress(self.received - MAX_WAITING_BYTES)
            self._waiting += data
        self.received += len(data)
        self._write()
        return dropped

    async def keep_writing(self) -> None:
        while True:
            await self._filled.wait()
            await self._console.writable()
            self._write()

    def _write(self) -> None:
        count = self._console.write(bytes(self._waiting[:4096])) if self._waiting else 0
        written = self._tail + self._waiting[:count]
        del self._waiting[:count]
        if (began := written.rfind(_PASTE_START)) != (ended := written.rfind(_PASTE_END)):
            self._mid_paste = began > ended
        self._tail = written[1 - len(_PASTE_END) :]
        self._drained.set()
        if self._waiting:
            self._filled.set()
        else:
            self._filled.clear()
