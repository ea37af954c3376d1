"""What this worker holds, noted in the X server, where the note outlives a killed worker.

X releases nothing when a client dies. So each worker keeps a property on the root window, and owns a selection of the
same name. The server clears the selection with the connection: a property whose selection has no owner is a dead
worker's.
"""

from typing import Any

from Xlib import X, Xatom

from edge_agent.desktop.worker.x11.connection import Connection

_PREFIX = "_LCXL_HELD_"
_BORROWED = 0


class Holdings:
    def __init__(self, x: Connection, window: Any) -> None:
        self._display, self._root = x.display, x.root
        self.keys: set[int] = set()
        self.buttons: set[int] = set()
        # Spare keycodes, and the keysym that each was given.
        self.borrowed: dict[int, int] = {}
        self.release_abandoned()
        self._name = self._display.get_atom(f"{_PREFIX}{window.id:x}")
        window.set_selection_owner(self._name, X.CurrentTime)

    def key(self, keycode: int, down: bool) -> None:
        self._change(self.keys, keycode, X.KeyPress if down else X.KeyRelease)

    def button(self, button: int, down: bool) -> None:
        self._change(self.buttons, button, X.ButtonPress if down else X.ButtonRelease)

    def borrow(self, keycode: int, keysym: int) -> None:
        self.borrowed[keycode] = keysym
        self._note()
        # Twice, or X would read a letter as a pair of cases.
        self._display.change_keyboard_mapping(keycode, [(keysym, keysym)])

    def give_back(self, keycode: int) -> None:
        self._undo(_BORROWED, keycode, self.borrowed.pop(keycode))
        self._note()

    def release_abandoned(self) -> None:
        for name in self._root.list_properties():
            if self._display.get_atom_name(name).startswith(_PREFIX) and not self._display.get_selection_owner(name):
                note = self._root.get_full_property(name, Xatom.CARDINAL)
                values = note.value if note else []
                for start in range(0, len(values) - 2, 3):
                    self._undo(*values[start : start + 3])
                self._root.delete_property(name)

    def _change(self, held: set[int], detail: int, kind: int) -> None:
        if kind in (X.KeyPress, X.ButtonPress):
            held.add(detail)
        elif detail in held:
            held.remove(detail)
        else:
            return
        # The two leave in one write, so a kill can't come between them.
        self._display.xtest_fake_input(kind, detail)
        self._note()

    def _note(self) -> None:
        entries = [(X.KeyRelease, key, 0) for key in self.keys] + [(X.ButtonRelease, one, 0) for one in self.buttons]
        entries += [(_BORROWED, *entry) for entry in self.borrowed.items()]
        if entries:
            self._root.change_property(self._name, Xatom.CARDINAL, 32, [value for entry in entries for value in entry])
        else:
            self._root.delete_property(self._name)

    def _undo(self, kind: int, detail: int, keysym: int) -> None:
        if kind != _BORROWED:
            self._display.xtest_fake_input(kind, detail)
        # A layout that was loaded since may have a key of its own there.
        elif keysym in self._display.get_keyboard_mapping(detail, 1)[0]:
            self._display.change_keyboard_mapping(detail, [(X.NoSymbol, X.NoSymbol)])
