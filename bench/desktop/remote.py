"""The program on the remote screen: a page of text that can scroll, two buttons, and a stamp.

Its argument is a file of the text in grey, a byte to a pixel. Each line on standard input is a way to scroll, or
`still`. It answers with the time at which each step of the last scroll was drawn.
"""

import json
import select
import sys
import time
from pathlib import Path
from typing import NamedTuple

from Xlib import X
from Xlib.display import Display


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def holds(self, x: int, y: int) -> bool:
        return 0 <= x - self.x < self.width and 0 <= y - self.y < self.height


WIDTH, HEIGHT = 1920, 1080
SCREEN = Box(0, 0, WIDTH, HEIGHT)
# The text starts again after TEXT_ROWS. It moves by 30 lines a second.
LINE_ROWS, TEXT_ROWS = 18, 4320
STEPS_PER_S, STEP_ROWS = 60, 9
# The step's number in binary, in black and white squares, and then its inverse, by which a torn one is known.
BITS, CELL = 12, 16
STAMP = Box(0, 528, 2 * BITS * CELL, CELL)
# For each kind of click: where it lands, and what it turns dark or light. None lies on a codec's grid.
BUTTON, OPENER, DIALOG = Box(701, 403, 120, 36), Box(501, 403, 120, 36), Box(843, 301, 640, 400)
CLICKS = {"button": (BUTTON, BUTTON), "dialog": (OPENER, DIALOG)}
BORDER = 8
DARK, LIGHT, BLACK, WHITE = 0x1F4E9E, 0xDDE3EC, 0, 0xFFFFFF


class Remote:
    def __init__(self, grey: bytes) -> None:
        self.x = Display()
        root = self.x.screen().root
        self._window = root.create_window(*SCREEN, 0, 24, event_mask=X.ButtonPressMask, override_redirect=True)
        self._pen, self._mover = (root.create_gc(graphics_exposures=told) for told in (False, True))
        self._text, self._back = (root.create_pixmap(WIDTH, rows, 24) for rows in (TEXT_ROWS + HEIGHT, HEIGHT))
        for top in range(0, TEXT_ROWS, LINE_ROWS):
            line, pixels = grey[top * WIDTH : (top + LINE_ROWS) * WIDTH], bytearray(4 * WIDTH * LINE_ROWS)
            pixels[0::4] = pixels[1::4] = pixels[2::4] = line
            self._text.put_image(self._pen, 0, top, WIDTH, LINE_ROWS, X.ZPixmap, 24, 0, bytes(pixels))
            self.x.flush()
        self._text.copy_area(self._pen, self._text, *SCREEN, 0, TEXT_ROWS)
        self._window.map()
        self._dark: set[str] = set()

    def still(self) -> None:
        self._dark.clear()
        self._compose(SCREEN, 0)
        for box in (BUTTON, OPENER):
            self._frame(box, LIGHT)
        self._show(SCREEN)

    def click(self, x: int, y: int) -> None:
        for kind, (target, answer) in CLICKS.items():
            if target.holds(x, y):
                self._dark ^= {kind}
                if kind in self._dark:
                    self._frame(answer, DARK)
                elif answer == target:
                    self._frame(answer, LIGHT)
                else:
                    self._compose(answer, 0)
                    self._fill(LIGHT, answer._replace(height=BORDER))
                self._show(answer)

    def scroll(self, way: str, step: int, steps: int) -> None:
        """`repainted` draws all of the window anew, as a browser does. `moved` has the server shift it, as in xterm."""
        if way == "repainted":
            self._compose(SCREEN, step)
            self._show(SCREEN)
            return
        rows = min(steps * STEP_ROWS, STAMP.y)
        fresh, around_stamp = Box(0, HEIGHT - rows, WIDTH, rows), STAMP._replace(y=STAMP.y - rows, height=rows + CELL)
        for box in (fresh, around_stamp):
            self._compose(box, step)
        self._window.copy_area(self._mover, self._window, 0, rows, WIDTH, HEIGHT - rows, 0, 0)
        self._show(fresh, around_stamp)
        # What lay under another window could not be moved.
        while (event := self.x.next_event()).type == X.GraphicsExpose:
            self._compose(box := Box(event.x, event.y, event.width, event.height), step)
            self._show(box)
            if not event.count:
                break

    def _compose(self, box: Box, step: int) -> None:
        top = step * STEP_ROWS % TEXT_ROWS
        self._back.copy_area(self._pen, self._text, *box._replace(y=top + box.y), box.x, box.y)
        ones = [bit if step >> bit & 1 else BITS + bit for bit in range(BITS)]
        self._fill(WHITE, STAMP)
        self._fill(BLACK, *(Box(STAMP.x + cell * CELL, STAMP.y, CELL, CELL) for cell in ones))

    def _frame(self, box: Box, colour: int) -> None:
        """A border with other text in it, which is inverted in a dark button."""
        self._fill(colour, box)
        inner = box.width - 2 * BORDER, box.height - 2 * BORDER
        self._pen.change(function=X.GXcopyInverted if (box, colour) == (BUTTON, DARK) else X.GXcopy)
        self._back.copy_area(self._pen, self._text, 0, 2 * HEIGHT, *inner, box.x + BORDER, box.y + BORDER)
        self._pen.change(function=X.GXcopy)

    def _fill(self, colour: int, *boxes: Box) -> None:
        self._pen.change(foreground=colour)
        self._back.poly_fill_rectangle(self._pen, list(map(tuple, boxes)))

    def _show(self, *boxes: Box) -> None:
        for box in boxes:
            self._window.copy_area(self._pen, self._back, *box, box.x, box.y)
        self.x.sync()


def main(text: Path) -> None:
    remote, way, drawn, began = Remote(text.read_bytes()), "still", {}, 0.0
    while True:
        while remote.x.pending_events():
            if (event := remote.x.next_event()).type == X.ButtonPress:
                remote.click(event.event_x, event.event_y)
        last = next(reversed(drawn), 0)
        wait_s = None if way == "still" else max(0, began + (last + 1) / STEPS_PER_S - time.time())
        if sys.stdin in select.select([sys.stdin, remote.x], [], [], wait_s)[0]:
            if not (way := sys.stdin.readline().strip()):
                return
            remote.still()
            print(json.dumps(drawn), flush=True)
            drawn, began = {}, time.time()
        elif way != "still" and (step := int((time.time() - began) * STEPS_PER_S)) > last:
            # Like a real program, it skips steps when it is late.
            drawn[step] = time.time()
            remote.scroll(way, step, step - last)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
