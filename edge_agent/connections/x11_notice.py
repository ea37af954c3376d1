"""A window that stays on top, with a few lines and buttons. It needs no toolkit and no window manager.

It reads `{"lines", "buttons", "slot"?}` as one line, prints the button that is clicked, and ends with its input.
With a slot it is a small sign at the right edge, which a click moves between top and bottom; without one, a question
in the middle of the screen. It takes no keys, so nobody answers by accident while typing.
"""

import json
import select
import sys
import time
from contextlib import redirect_stdout
from typing import Any

from Xlib import X
from Xlib.display import Display

# The first that the server has. Every server has the last.
SIGN_FONTS = ("-misc-fixed-medium-r-semicondensed--13-*-iso10646-1", "fixed")
QUESTION_FONTS = ("-misc-fixed-medium-r-normal--18-*-iso10646-1", *SIGN_FONTS)
GROUND, INK, BUTTON, EDGE = 0x1F2126, 0xFFFFFF, 0x3D424B, 0xE39B19
MAX_CHARS = 120
# A click that comes sooner was meant for whatever the question has just covered.
SETTLE_S = 0.7
RAISE_EVERY_S = 0.25


def _glyphs(text: str) -> list[int]:
    return [ord(each) if each.isprintable() and ord(each) < 0x10000 else ord("?") for each in text[:MAX_CHARS]]


class Notice:
    def __init__(self, display: Any, lines: list[str], buttons: list[str], slot: int | None = None) -> None:
        self._screen, self._slot = display.screen(), slot
        self.is_low = False
        fonts = QUESTION_FONTS if slot is None else SIGN_FONTS
        self._font = next(display.open_font(name) for name in fonts if display.list_fonts(name, 1))
        metrics = self._font.query()
        self._ascent, line_height = metrics.font_ascent, metrics.font_ascent + metrics.font_descent
        pad = 20 if slot is None else 4
        step = line_height + (8 if slot is None else 2 * pad)
        self._texts = [(pad + 4, pad + row * step + 4, line) for row, line in enumerate(lines)]
        right = pad + 4 + max(map(self._width, lines))
        widths = [self._width(label) + (48 if slot is None else 16) for label in buttons]
        if slot is None:
            left, top, height = right - sum(widths) - 12 * (len(widths) - 1), pad + len(lines) * step + 16, step + 8
        else:
            left, top, height = right + 12, pad, step
        self.buttons: dict[str, tuple[int, int, int, int]] = {}
        for label, width in zip(buttons, widths, strict=True):
            self.buttons[label] = (left, top, width, height)
            self._texts.append((left + (width - self._width(label)) // 2, top + (height - line_height) // 2, label))
            left += width + 12
        self._size = left - 12 + pad, top + height + pad
        self._window = self._screen.root.create_window(
            *self._place(),
            *self._size,
            2,
            X.CopyFromParent,
            background_pixel=GROUND,
            border_pixel=EDGE,
            override_redirect=True,
            event_mask=X.ExposureMask | X.ButtonPressMask | X.ButtonReleaseMask,
        )
        self._window.set_wm_name("LCXL question" if slot is None else "LCXL sign")
        self._pen = self._window.create_gc(font=self._font)
        # Another window that is raised or mapped, or a screen that changes size, is reported on the root.
        self._screen.root.change_attributes(event_mask=X.SubstructureNotifyMask | X.StructureNotifyMask)
        self._window.map()

    def _width(self, text: str) -> int:
        return int(self._font.query_text_extents(_glyphs(text)).overall_width)

    def _place(self) -> tuple[int, int]:
        root = self._screen.root
        monitors = root.xrandr_get_monitors().monitors if hasattr(root, "xrandr_get_monitors") else []
        if main := max(monitors, key=lambda monitor: monitor.primary, default=None):
            left, top, width, height = main.x, main.y, main.width_in_pixels, main.height_in_pixels
        else:
            whole = root.get_geometry()
            left, top, width, height = 0, 0, whole.width, whole.height
        spare = max(0, width - self._size[0] - 4)
        if self._slot is None:
            return left + spare // 2, top + max(0, height - self._size[1]) // 3
        inset = 48 + self._slot * (self._size[1] + 8)
        return left + max(0, spare - 8), top + (height - inset - self._size[1] if self.is_low else inset)

    def draw(self) -> None:
        self._pen.change(foreground=BUTTON)
        for box in self.buttons.values():
            self._window.fill_rectangle(self._pen, *box)
        self._pen.change(foreground=INK)
        for x, y, text in self._texts:
            self._window.poly_text_16(self._pen, x, y + self._ascent, [(0, _glyphs(text))])

    def rise(self) -> None:
        x, y = self._place()
        self._window.configure(x=x, y=y, stack_mode=X.Above)

    def may_be_covered(self, event: Any) -> bool:
        # Other notices rise too, and would otherwise take turns with this one for ever.
        return event.type in (X.MapNotify, X.ConfigureNotify) and not event.override

    def button_at(self, event: Any) -> str | None:
        for label, (x, y, width, height) in self.buttons.items():
            if event.detail == X.Button1 and 0 <= event.event_x - x < width and 0 <= event.event_y - y < height:
                return label
        return None


def answer(display: Any, notice: Notice) -> str:
    shown_at, pressed, covered = time.monotonic(), None, False
    while True:
        while display.pending_events():
            event = display.next_event()
            covered |= notice.may_be_covered(event)
            if event.type == X.Expose:
                notice.draw()
            elif event.type == X.ButtonPress and not event.send_event and time.monotonic() - shown_at > SETTLE_S:
                if not (pressed := notice.button_at(event)):
                    notice.is_low = not notice.is_low
                    notice.rise()
            elif event.type == X.ButtonRelease and pressed and pressed == notice.button_at(event):
                return pressed
        if covered:
            time.sleep(RAISE_EVERY_S)
            notice.rise()
            covered = False
        elif sys.stdin in select.select([display, sys.stdin], [], [])[0]:
            return ""


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):  # python-xlib prints its warnings, and one would be taken for the answer.
        connection = Display()
        button = answer(connection, Notice(connection, **json.loads(sys.stdin.readline())))
    print(button, flush=True)
