"""Keyboard, pointer and clipboard, on one connection so that they keep their order."""

import time

from Xlib import X

from edge_agent.desktop.pipes import Button, Clipboard, Input, Key, Move, ReleaseAll, Text, Wheel
from edge_agent.desktop.worker.seam import Box, Report
from edge_agent.desktop.worker.x11.clipboard import Giver, Taker
from edge_agent.desktop.worker.x11.connection import Connection, while_connected
from edge_agent.desktop.worker.x11.holdings import Holdings
from edge_agent.desktop.worker.x11.keyboard import Keyboard
from edge_agent.desktop.worker.x11.pointer import Pointer


class X11Controls:
    def __init__(self, report: Report) -> None:
        self._x = x = Connection("XTEST", "XFIXES", "XKEYBOARD")
        self.wake = x.wake
        self.view = Box(0, 0, 1, 1)
        with while_connected():
            x.display.xfixes_query_version()
            # Input must get through while a window manager has grabbed the server for a drag.
            x.display.xtest_grab_control(True)
            window = x.root.create_window(0, 0, 1, 1, 0, 0, X.InputOnly)
            self._holdings = Holdings(x, window)
            self._keyboard = Keyboard(x, self._holdings, report)
            self._pointer = Pointer(x, self._holdings, report)
            self._giver, self._taker = Giver(x, window), Taker(x, window, report)
            x.display.sync()

    def wait(self, timeout: float | None) -> None:
        with while_connected():
            if time.monotonic() >= self._pointer.look_at:
                self._pointer.look(self.view)
                self._keyboard.tidy()
            until_look = max(0, self._pointer.look_at - time.monotonic())
            for event in self._x.events(until_look if timeout is None else min(timeout, until_look)):
                if event.type == self._x.display.extension_event.DisplayCursorNotify[0]:
                    self._pointer.reshaped(event.cursor_serial)
                elif event.type == X.MappingNotify:
                    self._pointer.remapped()
                else:
                    self._giver.handle(event)
                    self._taker.handle(event)

    def apply(self, command: Input) -> None:
        with while_connected():
            match command:
                case Move():
                    self._pointer.move(command.x, command.y, self.view)
                case Button():
                    self._pointer.button(command.button, command.down)
                case Wheel():
                    self._pointer.wheel(command.dx, command.dy)
                case Key():
                    self._keyboard.key(command)
                case Text():
                    self._keyboard.type(command.text)
                case ReleaseAll():
                    self._pointer.release_all()
                    self._keyboard.release_all()
                    self._holdings.release_abandoned()
                # A browser sends back what it was given. Its owner may have it in more forms, such as a table's cells.
                case Clipboard() if command.text != self._taker.taken:
                    self._taker.expect(command.text)
                    self._giver.give(command.text)
            self._x.display.flush()

    def close(self) -> None:
        with while_connected():
            self._pointer.release_all()
            self._keyboard.close()
            self._x.display.sync()
