"""The screen's pixels by XShm, its changes by XDamage, and its monitors by RandR."""

import contextlib

import mss
from Xlib import X
from Xlib.ext import damage, randr

from edge_agent.desktop.pipes import Monitor
from edge_agent.desktop.worker.seam import Box, DisplayError
from edge_agent.desktop.worker.x11.connection import Connection, while_connected

# A grab fails if the screen shrinks under it, and one change of resolution may be several.
_TRIES = 5


class X11Capture:
    def __init__(self) -> None:
        self._x = Connection("DAMAGE")
        self._display, root = self._x.display, self._x.root
        self.wake = self._x.wake
        self._damage: Box | None = None
        self._grabber: mss.MSS | None = None
        self._whole = Box(0, 0, 0, 0)
        self._failures = 0
        self.monitors: list[Monitor] = []
        with while_connected():
            self._display.damage_query_version()
            # The server speaks only when the bounds grow, so a busy screen costs nothing while frames are held back.
            self._watch = root.damage_create(damage.DamageReportBoundingBox)
            root.change_attributes(event_mask=X.StructureNotifyMask)
            if hasattr(root, "xrandr_get_monitors"):
                root.xrandr_select_input(randr.RRScreenChangeNotifyMask | randr.RRCrtcChangeNotifyMask)
            self._lay_out()
        while self.grab(Box(0, 0, 1, 1)) is None:
            pass

    @property
    def damaged(self) -> bool:
        return self._damage is not None

    def wait(self, timeout: float | None) -> None:
        rearranged = False
        with while_connected():
            for event in self._x.events(timeout):
                if event.type == self._display.extension_event.DamageNotify:
                    area = event.area
                    self._damage = Box(area.x, area.y, area.x + area.width, area.y + area.height).joined(self._damage)
                elif event.type != X.MappingNotify:
                    rearranged = True
            if rearranged:
                self._lay_out()

    def take_damage(self) -> Box | None:
        self.wait(0)
        taken, self._damage = self._damage, None
        with while_connected():
            self._display.damage_subtract(self._watch)
            # The grab goes by another connection. Were it first, drawing between the two would never be reported.
            self._display.sync()
        self.wait(0)
        # What came meanwhile also stays: the server may count it as new, and is then silent until the next subtraction.
        return taken.joined(self._damage) if taken else self._damage

    def grab(self, box: Box) -> bytearray | None:
        if box.within(self._whole) != box:
            return None
        try:
            self._grabber = self._grabber or mss.MSS()
            pixels = self._grabber.grab(box).raw
        except mss.ScreenShotError as error:
            self._failures += 1
            self._drop_grabber()
            with while_connected():
                self._lay_out()
                if self._failures < _TRIES:
                    return None
                if self._display.query_extension("XWAYLAND"):
                    raise DisplayError("This is a Wayland session. The remote desktop needs an X11 one.") from None
            raise DisplayError(f"The screen can't be captured: {error}.") from None
        self._failures = 0
        return pixels

    def _drop_grabber(self) -> None:
        grabber, self._grabber = self._grabber, None
        if grabber:
            # It objects to closing a connection that is already broken.
            with contextlib.suppress(mss.ScreenShotError):
                grabber.close()

    def _lay_out(self) -> None:
        root = self._x.root
        size = root.get_geometry()
        whole = Box(0, 0, size.width, size.height)
        if whole != self._whole:
            # Its shared memory has the old size.
            self._drop_grabber()
        self._whole = whole
        monitors = []
        for found in root.xrandr_get_monitors().monitors if hasattr(root, "xrandr_get_monitors") else []:
            box = Box(found.x, found.y, found.x + found.width_in_pixels, found.y + found.height_in_pixels).within(whole)
            if box:
                monitors.append(_monitor(self._display.get_atom_name(found.name), box, primary=bool(found.primary)))
        self.monitors = monitors or [_monitor("screen", whole, primary=True)]


def _monitor(name: str, box: Box, *, primary: bool) -> Monitor:
    width, height = box.right - box.left, box.bottom - box.top
    return Monitor(id=name[:128], x=box.left, y=box.top, width=width, height=height, primary=primary)
