"""The latest output, from which a browser that comes back goes on, or builds its screen again."""

import re
from collections import deque

from edge_agent.terminal.console import Size

KEEP_BYTES = 512 << 10
_SLACK_BYTES = 64 << 10
_KEEP_SIZES = 1000
_BOUNDARY = re.compile(rb"(?=\x1b)|(?<=\n)")
_SETTING = re.compile(rb"\x1b(?:\[\?([\d;]{1,64})([hl])|([=>c]))")
# Cursor keys, wrapping, the cursor, the other screen, the mouse, focus and bracketed paste.
_MODES = {b"%d" % mode for mode in (1, 7, 9, 25, 47, 1000, 1002, 1003, 1004, 1006, 1016, 1047, 1049, 2004)}


class Scrollback:
    """Positions count bytes from the shell's start."""

    def __init__(self, size: Size) -> None:
        self.start = 0
        self._bytes = bytearray()
        self._sizes = deque([(0, size)], maxlen=_KEEP_SIZES)
        # What the output before `start` had switched on or off.
        self._modes: dict[bytes, bytes] = {}

    @property
    def end(self) -> int:
        return self.start + len(self._bytes)

    @property
    def size(self) -> Size:
        return self._sizes[-1][1]

    def add(self, data: bytes) -> None:
        self._bytes += data
        if len(self._bytes) > KEEP_BYTES + _SLACK_BYTES:
            self._forget(len(self._bytes) - KEEP_BYTES)

    def resized(self, size: Size) -> None:
        if self._sizes[-1][0] == self.end:
            self._sizes.pop()
        self._sizes.append((self.end, size))

    def since(self, position: int) -> bytes:
        return bytes(self._bytes[position - self.start :])

    def replay(self) -> list[Size | bytes]:
        """What brings an empty terminal to the present: each stretch of output, after the size that it was made for."""
        steps: list[Size | bytes] = [b"".join(self._modes.values())]
        edges = [0, *(max(0, at - self.start) for at, _ in list(self._sizes)[1:]), len(self._bytes)]
        for (_, size), first, last in zip(self._sizes, edges, edges[1:], strict=False):
            if first < last:
                steps += [size, bytes(self._bytes[first:last])]
        return steps

    def _forget(self, count: int) -> None:
        if boundary := _BOUNDARY.search(self._bytes, count, count + 4096):  # Not within a sequence or a character.
            count = boundary.start()
        for numbers, switch, letter in _SETTING.findall(bytes(self._bytes[:count])):
            if letter == b"c":
                self._modes.clear()
            elif letter:
                self._modes[b"keypad"] = b"\x1b" + letter
            for mode in filter(_MODES.__contains__, numbers.split(b";")):
                self._modes.pop(mode, None)  # Some undo others, so their order counts.
                self._modes[mode] = b"\x1b[?" + mode + switch
        del self._bytes[:count]
        self.start += count
