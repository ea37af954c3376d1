"""The CLIPBOARD selection as text, both ways, by the ICCCM's rules."""

from typing import Any

from Xlib import X, Xatom
from Xlib.ext import xfixes
from Xlib.protocol.event import SelectionNotify

from edge_agent.desktop.pipes import MAX_CLIPBOARD_BYTES, Clipboard, Problem
from edge_agent.desktop.worker.seam import Report
from edge_agent.desktop.worker.x11.connection import Connection

# Larger text goes in pieces (INCR), since a request holds 256 KiB at most.
_PIECE = 64 << 10
# Pastes in progress. A program that dies in one never says so.
_MAX_TRANSFERS = 8
_OWNER_CHANGES = (
    xfixes.XFixesSetSelectionOwnerNotifyMask
    | xfixes.XFixesSelectionWindowDestroyNotifyMask
    | xfixes.XFixesSelectionClientCloseNotifyMask
)


class Giver:
    """Owns the selection, and serves the viewer's text to whoever pastes."""

    def __init__(self, x: Connection, window: Any) -> None:
        self._display, self._window = x.display, window
        atom = x.display.get_atom
        self._clipboard, self._targets, self._incr = atom("CLIPBOARD"), atom("TARGETS"), atom("INCR")
        self._utf8, self._any_text = atom("UTF8_STRING"), atom("TEXT")
        self._encodings = {self._utf8: "utf-8", atom("text/plain;charset=utf-8"): "utf-8", self._any_text: "utf-8"}
        self._encodings[Xatom.STRING] = "latin-1"
        self._text = ""
        self._transfers: dict[tuple[int, int], tuple[int, memoryview]] = {}

    def give(self, text: str) -> None:
        self._text = text
        self._window.set_selection_owner(self._clipboard, X.CurrentTime)

    def handle(self, event: Any) -> None:
        if event.type == X.SelectionRequest:
            # Very old programs name no property.
            name = event.property or event.target
            served = event.selection == self._clipboard and self._serve(event.requestor, name, event.target)
            asked = {field: getattr(event, field) for field in ("time", "requestor", "selection", "target")}
            event.requestor.send_event(SelectionNotify(property=name if served else X.NONE, **asked))
        elif event.type == X.PropertyNotify and event.state == X.PropertyDelete:
            key = event.window.id, event.atom
            if key not in self._transfers:
                return
            kind, rest = self._transfers.pop(key)
            event.window.change_property(event.atom, kind, 8, bytes(rest[:_PIECE]))
            if rest:
                self._transfers[key] = kind, rest[_PIECE:]
        else:
            return
        # A flush may leave part of a large request unsent.
        self._display.sync()

    def _serve(self, window: Any, name: int, target: int) -> bool:
        if target == self._targets:
            window.change_property(name, Xatom.ATOM, 32, [self._targets, *self._encodings])
            return True
        if target not in self._encodings:
            return False
        data = self._text.encode(self._encodings[target], "replace")
        kind = self._utf8 if target == self._any_text else target
        if len(data) <= _PIECE:
            window.change_property(name, kind, 8, data)
            return True
        if len(self._transfers) >= _MAX_TRANSFERS:
            del self._transfers[next(iter(self._transfers))]
        self._transfers[window.id, name] = kind, memoryview(data)
        window.change_attributes(event_mask=X.PropertyChangeMask)
        window.change_property(name, self._incr, 32, [len(data)])
        return True


class Taker:
    """Fetches the text whenever another program copies some."""

    def __init__(self, x: Connection, window: Any, report: Report) -> None:
        self._display, self._root, self._own, self._report = x.display, x.root, window, report
        atom = x.display.get_atom
        self._clipboard, self._incr, self._utf8 = atom("CLIPBOARD"), atom("INCR"), atom("UTF8_STRING")
        self._name = atom("_LCXL_CLIPBOARD")
        x.display.xfixes_select_selection_input(window, self._clipboard, _OWNER_CHANGES)
        # Each fetch has a window of its own, so that a slow owner's pieces can't get into a later one.
        self._inbox: Any = None
        self._pieces: bytearray | None = None
        self._given: str | None = None
        # The text of the present owner, if that is another program.
        self.taken: str | None = None

    def expect(self, text: str) -> None:
        """The viewer's text is on the clipboard. A clipboard manager may take it over, and that is no new copy."""
        self._given, self.taken = text, None
        self._finish()

    def handle(self, event: Any) -> None:
        if event.type == self._display.extension_event.SetSelectionOwnerNotify[0]:
            self.taken = None
            self._finish()
            if event.owner and event.owner != self._own:
                self._inbox = self._root.create_window(0, 0, 1, 1, 0, 0, X.InputOnly, event_mask=X.PropertyChangeMask)
                self._inbox.convert_selection(self._clipboard, self._utf8, self._name, event.selection_timestamp)
        elif event.type == X.SelectionNotify and event.requestor == self._inbox:
            if event.property:
                self._read()
            elif event.target == self._utf8:
                self._inbox.convert_selection(self._clipboard, Xatom.STRING, self._name, event.time)
        elif event.type == X.PropertyNotify and event.window == self._inbox:
            is_piece = self._pieces is not None and event.state == X.PropertyNewValue
            if is_piece:
                self._read()

    def _read(self) -> None:
        found = self._inbox.get_property(self._name, X.AnyPropertyType, 0, MAX_CLIPBOARD_BYTES // 4 + 1)
        self._inbox.delete_property(self._name)
        if found is None:
            return
        if found.property_type == self._incr:
            self._pieces = bytearray()
            return
        data = bytes(found.value) if found.format == 8 else b""
        if self._pieces is not None:
            if data:
                # Read to the end even so: some owners serve nobody else until then.
                self._pieces += data[: max(0, MAX_CLIPBOARD_BYTES + 1 - len(self._pieces))]
                return
            data = bytes(self._pieces)
        self._pieces = None
        # Some owners answer with what they have, such as an image, whatever they were asked for.
        if encoding := {self._utf8: "utf-8", Xatom.STRING: "latin-1"}.get(found.property_type):
            self._deliver(data.decode(encoding, "replace"))

    def _deliver(self, text: str) -> None:
        if len(text.encode()) > MAX_CLIPBOARD_BYTES:
            detail = f"The text copied on the device is over the clipboard's limit of {MAX_CLIPBOARD_BYTES >> 20} MiB."
            self._report(Problem(part="clipboard", detail=detail))
        elif text and text != self._given:
            self._given, self.taken = None, text
            self._report(Clipboard(text=text))

    def _finish(self) -> None:
        if self._inbox is not None:
            self._inbox.destroy()
        self._inbox = self._pieces = None
