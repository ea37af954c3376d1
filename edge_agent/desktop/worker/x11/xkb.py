"""The few requests of the XKB extension that typing needs, which python-xlib lacks.

The core protocol's keymap doesn't say which modifiers choose a key's third symbol, nor where a second layout begins.
"""

import functools
import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

from Xlib.ext import xinput
from Xlib.protocol import rq

_USE_EXTENSION, _GET_STATE, _LATCH_LOCK_STATE, _GET_MAP = 0, 4, 5, 8
_CORE_KEYBOARD = 0x100
_TYPES_SYMBOLS_AND_MODIFIERS = 0b111
_REQUEST = rq.Struct(rq.Card8("opcode"), rq.Card8("minor"), rq.RequestLength(), rq.Binary("body"))


class _Request(rq.Request):  # type: ignore[misc]
    _request = _REQUEST


class _Question(rq.ReplyRequest):  # type: ignore[misc]
    _request = _REQUEST
    _reply = rq.Struct(rq.Pad(2), rq.Card16("sequence_number"), rq.ReplyLength(), rq.Binary("answer"))


class State(NamedTuple):
    modifiers: int
    locked_modifiers: int
    group: int
    locked_group: int


class _Type(NamedTuple):
    """The modifiers that matter to a kind of key, and the level that each mix of them chooses."""

    mask: int
    levels: dict[int, int]


@dataclass(frozen=True)
class Keymap:
    # For each keycode, the type and keysyms of each of its groups. A group is one layout of several.
    keys: dict[int, list[tuple[_Type, tuple[int, ...]]]]
    keycodes: dict[int, list[int]]
    modifiers: dict[int, int]

    def keysym(self, keycode: int, group: int, modifiers: int) -> int:
        groups = self.keys[keycode]
        kind, keysyms = groups[group % len(groups)]
        level = kind.levels.get(modifiers & kind.mask, 0)
        return keysyms[level] if level < len(keysyms) else 0

    def spare(self) -> list[int]:
        empty = (code for code, groups in self.keys.items() if not any(any(keysyms) for _, keysyms in groups))
        # Some toolkits take keycode 8 for no key.
        return [code for code in empty if code > 8 and code not in self.modifiers]


@functools.lru_cache(maxsize=1)
def _parse(answer: bytes) -> Keymap:
    type_count, first_key, key_count, modifier_count = struct.unpack_from("=7xBxB2xB12xB", answer)
    at, types = 32, []
    for _ in range(type_count):
        mask, count, preserves = struct.unpack_from("=B4xBB", answer, at)
        entries = struct.iter_unpack("=BBB5x", answer[at + 8 : at + 8 + 8 * count])
        types.append(_Type(mask, {modifiers: level for active, modifiers, level in entries if active}))
        at += 8 + count * (12 if preserves else 8)
    keymap = Keymap({}, {}, {})
    for keycode in range(first_key, first_key + key_count):
        *kinds, groups, width, count = struct.unpack_from("=4BBBH", answer, at)
        keysyms = struct.unpack_from(f"={count}I", answer, at + 8)
        keymap.keys[keycode] = [(types[kinds[n]], keysyms[n * width : (n + 1) * width]) for n in range(groups & 15)]
        for keysym in set(keysyms) - {0}:
            keymap.keycodes.setdefault(keysym, []).append(keycode)
        at += 8 + 4 * count
    keymap.modifiers.update(struct.iter_unpack("BB", answer[at : at + 2 * modifier_count]))
    return keymap


class Xkb:
    def __init__(self, display: Any) -> None:
        self._connection = {"display": display.display, "opcode": display.query_extension("XKEYBOARD").major_opcode}
        self._ask(_USE_EXTENSION, struct.pack("=HH", 1, 0))
        # Injected keys are read by the layout of the XTEST keyboard, which may not be that of the real one.
        devices = (
            display.xinput_query_device(xinput.AllDevices).devices if display.has_extension(xinput.extname) else []
        )
        injected = (device.deviceid for device in devices if device.name == "Virtual core XTEST keyboard")
        self._keyboard = next(injected, _CORE_KEYBOARD)

    def keymap(self) -> Keymap:
        """Asked for at each key, which is quick and never stale."""
        return _parse(self._ask(_GET_MAP, struct.pack("=HH20x", self._keyboard, _TYPES_SYMBOLS_AND_MODIFIERS)))

    def state(self) -> State:
        return State(*struct.unpack_from("=B2xBBB", self._ask(_GET_STATE, struct.pack("=H2x", _CORE_KEYBOARD))))

    def lock(self, mask: int, modifiers: int, group: int) -> None:
        body = struct.pack("=HBB?B6x", _CORE_KEYBOARD, mask, modifiers & mask, True, group)
        _Request(minor=_LATCH_LOCK_STATE, body=body, **self._connection)

    def _ask(self, minor: int, body: bytes) -> bytes:
        return bytes(_Question(minor=minor, body=body, **self._connection).answer)
