"""What the worker needs of a platform. Coordinates are the whole desktop's."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from edge_agent.desktop.pipes import Event, Input, Monitor

Report = Callable[[Event], None]


class DisplayError(Exception):
    """The session can't be reached or shown. The message is for the viewer."""


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    def joined(self, other: "Box | None") -> "Box":
        if other is None:
            return self
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def moved(self, dx: int, dy: int) -> "Box":
        return Box(self.left + dx, self.top + dy, self.right + dx, self.bottom + dy)

    def within(self, other: "Box") -> "Box | None":
        box = Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))
        return box if box.left < box.right and box.top < box.bottom else None


def box_of(monitor: Monitor) -> Box:
    return Box(monitor.x, monitor.y, monitor.x + monitor.width, monitor.y + monitor.height)


class Waiter(Protocol):
    """Belongs to one thread, but for `wake`."""

    def wait(self, timeout: float | None) -> None:
        """Attend to the platform, and return when it had news, after `wake`, or at the time-out."""

    def wake(self) -> None:
        """Safe from any thread, and from a signal handler."""


class Capture(Waiter, Protocol):
    # At least one; as of the last `wait`.
    monitors: list[Monitor]

    @property
    def damaged(self) -> bool: ...

    def take_damage(self) -> Box | None:
        """Bounds on what was drawn since the last call. A later `grab` shows all of that."""

    def grab(self, box: Box) -> bytearray | None:
        """Rows of blue, green, red and a spare byte, without the cursor. None if the monitors have just changed."""


class Controls(Waiter, Protocol):
    """Input, clipboard and cursor. It reports `Cursor`, `Position`, `Clipboard` and `Problem` from within `wait`."""

    # The shown monitor. Any thread may set it.
    view: Box

    def apply(self, command: Input) -> None: ...

    def close(self) -> None:
        """Release what is held, and leave the keyboard as it was found."""
