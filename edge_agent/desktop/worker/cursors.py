"""A cursor's pixels as the event that a browser can show."""

import base64

import av
from av import VideoFrame

from edge_agent.desktop.pipes import Cursor

# Browsers ignore a larger cursor.
_LARGEST = 128


def cursor_event(pixels: list[int], width: int, height: int, hot_x: int, hot_y: int) -> Cursor:
    """`pixels` are ARGB, with each colour multiplied by the alpha."""
    if not pixels:
        pixels, width, height = [0], 1, 1
    rgba = bytearray()
    for pixel in pixels:
        alpha = pixel >> 24
        rgba.extend([min(255, (pixel >> shift & 255) * 255 // alpha) for shift in (16, 8, 0)] if alpha else b"\0\0\0")
        rgba.append(alpha)
    scale = min(1, _LARGEST / max(width, height))
    encoder = av.CodecContext.create("png", "w")
    encoder.width, encoder.height = max(1, int(width * scale)), max(1, int(height * scale))
    encoder.pix_fmt, encoder.thread_count = "rgba", 1
    (packet,) = encoder.encode(VideoFrame.from_bytes(bytes(rgba), width, height))
    return Cursor(
        png=base64.b64encode(bytes(packet)).decode(),
        width=encoder.width,
        height=encoder.height,
        hot_x=min(int(hot_x * scale), encoder.width - 1),
        hot_y=min(int(hot_y * scale), encoder.height - 1),
    )
