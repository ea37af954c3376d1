"""Cuts VP9 and AV1 frames into RTP payloads, which aiortc can't. Each stream has one layer."""

import struct
from collections.abc import Iterator

# With the RTP, SRTP, TURN and IPv6 headers this fits a packet of 1280 bytes, the least that a tunnel may carry.
MAX_PAYLOAD_BYTES = 1160

_VP9_PICTURE_ID, _VP9_PREDICTED, _VP9_BEGINS, _VP9_ENDS, _VP9_STRUCTURE = 0x80, 0x40, 0x08, 0x04, 0x02
_AV1_CONTINUED, _AV1_CONTINUES, _AV1_NEW_SEQUENCE = 0x80, 0x40, 0x08
_OBU_HAS_EXTENSION, _OBU_HAS_SIZE = 0x04, 0x02
# Temporal delimiters, tile lists and padding are not sent.
_OBUS_LEFT_OUT = (2, 8, 15)


def vp9(frame: bytes, picture_id: int, *, keyframe: bool, width: int, height: int) -> list[bytes]:
    """RFC 9628, in its non-flexible mode."""
    room, payloads = MAX_PAYLOAD_BYTES - 8, []
    for start in range(0, len(frame), room):
        flags, structure = _VP9_PICTURE_ID | (0 if keyframe else _VP9_PREDICTED), b""
        if start == 0:
            flags |= _VP9_BEGINS
            if keyframe:
                flags, structure = flags | _VP9_STRUCTURE, struct.pack("!BHH", 0x10, width, height)
        if start + room >= len(frame):
            flags |= _VP9_ENDS
        descriptor = struct.pack("!BH", flags, 0x8000 | picture_id & 0x7FFF)
        payloads.append(descriptor + structure + frame[start : start + room])
    return payloads


def _obus(unit: bytes) -> Iterator[bytes]:
    """Each without its size field."""
    at = 0
    while at < len(unit):
        first = unit[at]
        extension = unit[at + 1 : at + 2] if first & _OBU_HAS_EXTENSION else b""
        at += 1 + len(extension)
        size = len(unit) - at
        if first & _OBU_HAS_SIZE:
            size = 0
            for place, byte in enumerate(unit[at : at + 8]):
                size, at = size | (byte & 0x7F) << 7 * place, at + 1
                if byte < 0x80:
                    break
        if first >> 3 & 0x0F not in _OBUS_LEFT_OUT:
            yield bytes([first & ~_OBU_HAS_SIZE]) + extension + unit[at : at + size]
        at += size


def av1(unit: bytes, *, keyframe: bool) -> list[bytes]:
    """The AV1 RTP specification. Chromium takes a packet that ends with its OBU for the end of the frame, so every
    packet but the last ends inside one.
    """
    payloads = [bytearray([_AV1_NEW_SEQUENCE if keyframe else 0])]
    for obu in _obus(unit):
        # The spare bytes are for this length, and for the length and first byte of the next OBU.
        while len(obu) > (room := max(1, MAX_PAYLOAD_BYTES - len(payloads[-1]) - 8)):
            payloads[-1] += _with_length(obu[:room])
            payloads[-1][0] |= _AV1_CONTINUES
            payloads.append(bytearray([_AV1_CONTINUED]))
            obu = obu[room:]
        payloads[-1] += _with_length(obu)
    return [bytes(payload) for payload in payloads if len(payload) > 1]


def _with_length(piece: bytes) -> bytes:
    size = len(piece)
    return bytes([size] if size < 0x80 else [size & 0x7F | 0x80, size >> 7]) + piece
