"""The worker's picture: drawn on a real X server, and read from its decoded packets."""

import base64
import queue
import random
import time

import av
import pytest
from Xlib import X
from Xlib.display import Display as Client

from edge_agent.desktop.pipes import Button, Configure, Cursor, Keyframe, Move, Problem, Ready, Screen, Sent
from edge_agent.desktop.worker.encoders import ENCODERS
from edge_agent.desktop.worker.pacing import Region
from edge_agent.desktop.worker.picture import Picture
from edge_agent.desktop.worker.seam import Box
from tests.support.x11 import Display, Worker, eventually

WIDTH, HEIGHT = 640, 360
DECODERS = {"h264": "h264", "vp8": "vp8", "vp9": "vp9", "av1": "libdav1d"}
# An H.264 slice that no other frame refers to.
NO_REFERENCE = b"\0\0\0\1\1"
COLOURS = [0xFF0000, 0x00FF00, 0x0000FF, 0xFFFFFF, 0x000000, 0x808080, 0xE0A030]


class Viewer:
    def __init__(self, display):
        self.display, self.worker, self.client = display, Worker(display), Client(display.name)
        self.root = self.client.screen().root
        self.last = self.marker = None

    def fill(self, colour, *box):
        self.root.fill_rectangle(self.root.create_gc(foreground=colour), *box or (0, 0, WIDTH, HEIGHT))
        self.client.sync()

    def noise(self, seed):
        """Cover the screen with grey noise, and return its values."""
        values = random.Random(seed).randbytes(WIDTH * HEIGHT)
        pixels = bytearray(4 * len(values))
        pixels[0::4] = pixels[1::4] = pixels[2::4] = values
        pixmap, gc = self.root.create_pixmap(WIDTH, HEIGHT, 24), self.root.create_gc()
        for top in range(0, HEIGHT, 60):
            rows = bytes(pixels[top * WIDTH * 4 : (top + 60) * WIDTH * 4])
            pixmap.put_image(gc, 0, top, WIDTH, 60, X.ZPixmap, 24, 0, rows)
        self.root.copy_area(gc, pixmap, 0, 0, WIDTH, HEIGHT, 0, 0)
        self.client.sync()
        return values

    def next(self, *, acknowledge=True):
        packet = self.worker.packet()
        assert packet.number == (self.last.number + 1 if self.last else 1)
        if not self.last or (packet.codec, packet.width) != (self.last.codec, self.last.width):
            assert packet.keyframe
        if packet.keyframe:
            # So each keyframe has to stand alone.
            self.decoder = av.CodecContext.create(DECODERS[packet.codec], "r")
            self.decoder.thread_count = 1
        (self.frame,) = self.decoder.decode(av.Packet(packet.data))
        assert (self.frame.width, self.frame.height) == (packet.width, packet.height)
        self.rgb, self.last = self.frame.reformat(format="rgb24").planes[0], packet
        if acknowledge:
            self.worker.send(Sent(number=packet.number))
        return packet

    def until(self, check):
        eventually(lambda: self.next() and check())

    def shows(self, colour, x, y):
        found = memoryview(self.rgb)[y * self.rgb.line_size + 3 * x :][:3]
        return all(abs(one - other) <= 6 for one, other in zip(found, colour.to_bytes(3), strict=True))

    def error(self, values):
        """The mean distance from grey values, in the worst of eight rows."""
        green, stride = bytes(self.rgb), self.rgb.line_size
        rows = (
            zip(green[y * stride + 1 : y * stride + 3 * WIDTH : 3], values[y * WIDTH :], strict=False)
            for y in range(0, HEIGHT, 51)
        )
        return max(sum(abs(one - other) for one, other in row) / WIDTH for row in rows)

    def blank(self):
        self.marker = 0x404040 if self.marker == 0x202020 else 0x202020
        self.fill(self.marker)
        return self.marker

    def begin(self, **settings):
        """A blank screen, under these settings, with every earlier frame read."""
        self.blank()
        self.worker.send(Configure(**{"bitrate": 20_000_000, "max_fps": 60} | settings))
        self.until(lambda: self.shows(self.marker, 5, 5) and self.last.codec == settings.get("codec", "h264"))


@pytest.fixture(scope="module")
def viewer():
    with Display((WIDTH, HEIGHT)) as display:
        viewer = Viewer(display)
        yield viewer
        assert viewer.worker.close() == 0


def test_it_says_what_it_has(viewer):
    assert viewer.worker.event(Ready) == Ready(codecs=["h264", "vp8", "vp9", "av1"], audio=False)
    screen = viewer.worker.event(Screen)
    assert (screen.width, screen.height, len(screen.monitors)) == (WIDTH, HEIGHT, 1)


@pytest.mark.parametrize("codec", DECODERS)
def test_colours_arrive_true_and_a_keyframe_comes_on_request(viewer, codec):
    viewer.begin(codec=codec)
    for index, colour in enumerate(COLOURS):
        viewer.fill(colour, 64 * index, 20 + 40 * index, 64, 40)

    def all_shown():
        return all(viewer.shows(colour, 64 * n + 32, 40 + 40 * n) for n, colour in enumerate(COLOURS))

    viewer.until(all_shown)
    assert not viewer.last.keyframe
    viewer.worker.send(Keyframe())
    viewer.until(lambda: viewer.last.keyframe)
    assert all_shown()
    # BT.601, under either of its numbers, in limited range.
    assert (viewer.frame.colorspace in (5, 6), viewer.frame.color_range) == (True, 1)


@pytest.mark.parametrize("codec", ["h264", "vp8", "vp9"])
def test_the_bit_rate_changes_without_a_keyframe_and_a_still_picture_sharpens(viewer, codec):
    viewer.begin(codec=codec, bitrate=300_000)
    values = viewer.noise(1)
    viewer.until(lambda: viewer.error(values) < 40)
    assert viewer.error(values) > 6
    viewer.worker.send(Configure(codec=codec, bitrate=50_000_000, max_fps=60))
    viewer.until(lambda: viewer.last.keyframe or viewer.error(values) < 3)
    assert not viewer.last.keyframe


def test_a_still_screen_gives_a_tiny_frame_each_second_though_it_is_redrawn(viewer):
    viewer.begin()
    before = viewer.last
    viewer.fill(viewer.marker)
    viewer.worker.send(Move(x=50, y=50))
    packet = viewer.next()
    assert packet.captured_ns - before.captured_ns >= 990_000_000
    assert len(packet.data) < 100
    assert all(viewer.shows(viewer.marker, 50 + n, 50 + n) for n in range(-4, 8)), "the cursor is in the picture"


def test_the_answer_to_a_click_is_previewed_and_then_encoded(viewer):
    viewer.begin()

    def previewed():
        colour = viewer.blank()
        viewer.until(lambda: viewer.shows(colour, 5, 5))
        viewer.worker.send(Button(button=0, down=False), Move(x=colour & 255, y=0))
        eventually(lambda: viewer.root.query_pointer().root_x == colour & 255)
        viewer.fill(0xE0A030, 100, 100, 70, 70)
        viewer.until(lambda: viewer.shows(0xE0A030, 130, 130))
        return viewer.last.data.startswith(NO_REFERENCE)

    # On a busy machine, the drawing may come too late to count as an answer.
    eventually(previewed)
    assert not viewer.next().data.startswith(NO_REFERENCE)
    assert viewer.shows(0xE0A030, 130, 130)


@pytest.mark.parametrize("size", [(96, 64), (90, 58)])
def test_previews_are_exact_and_leave_the_encoders_frames_as_they_are(size):
    chance, picture, encoder = random.Random(1), Picture(*size), ENCODERS["h264"](*size)
    with_previews, without = (av.CodecContext.create("h264", "r") for _ in range(2))
    with_previews.options = {"err_detect": "explode+bitstream"}
    pixels = bytearray(size[0] * size[1] * 4)
    picture.update(0, pixels)

    def samples(frame, box):
        return [
            bytes(plane)[y * plane.line_size :][box.left // step : box.right // step]
            for plane, step in zip(frame.planes, (1, 2, 2), strict=True)
            for y in range(box.top // step, box.bottom // step)
        ]

    # More than the 16 after which frame_num wraps.
    for number in range(60):
        packet, _ = encoder.encode(picture.frame, [Region(0, 2, 30)], keyframe=number % 40 == 0)
        (ours,), (theirs,) = (decoder.decode(av.Packet(packet)) for decoder in (with_previews, without))
        assert samples(ours, Box(0, 0, *size)) == samples(theirs, Box(0, 0, *size))
        (left, right), (top, bottom) = (sorted(chance.sample(range(0, side + 1, 2), 2)) for side in size)
        box, colour = Box(left, top, right, bottom) if number % 7 else Box(0, 0, *size), chance.randbytes(4)
        for y in range(box.top, box.bottom):
            pixels[(y * size[0] + box.left) * 4 : (y * size[0] + box.right) * 4] = colour * (box.right - box.left)
        picture.update(0, pixels)
        assert encoder.preview(picture.frame, box, 100) is None
        packet = encoder.preview(picture.frame, box, 100_000)
        assert len(packet) < 500 or number % 7
        (shown,) = with_previews.decode(av.Packet(packet))
        assert samples(shown, box) == samples(picture.frame, box)
        assert encoder.preview(picture.frame, box, 100_000) is None


def test_drawing_in_the_middle_of_a_capture_is_not_missed(viewer):
    viewer.begin(window=64)
    until = time.monotonic() + 0.3
    while time.monotonic() < until:
        viewer.blank()
    viewer.fill(0x00FF00)
    viewer.until(lambda: viewer.shows(0x00FF00, 5, 5))


def test_captures_are_skipped_while_the_peer_is_behind(viewer):
    viewer.begin(window=1)
    viewer.fill(0xFF0000)
    held = viewer.next(acknowledge=False)
    for colour in (0x00FF00, 0xFFFFFF, 0x0000FF):
        viewer.fill(colour)
        with pytest.raises(queue.Empty):
            viewer.worker.packets.get(timeout=0.05)
    viewer.worker.send(Sent(number=held.number))
    viewer.next()
    assert viewer.shows(0x0000FF, 300, 300)


def test_the_cursor_comes_as_an_image(viewer):
    source, mask = (viewer.root.create_pixmap(200, 100, 1) for _ in range(2))
    for pixmap in (source, mask):
        pixmap.fill_rectangle(pixmap.create_gc(foreground=0), 0, 0, 200, 100)
        pixmap.fill_rectangle(pixmap.create_gc(foreground=1), 0, 0, 100, 100)
    viewer.root.change_attributes(cursor=source.create_cursor(mask, (0xFFFF, 0, 0), (0, 0, 0), 50, 25))
    viewer.client.sync()
    cursor = viewer.worker.event(Cursor, width=128)
    assert (cursor.height, cursor.hot_x, cursor.hot_y) == (64, 32, 16)
    (image,) = av.CodecContext.create("png", "r").decode(av.Packet(base64.b64decode(cursor.png)))
    row = bytes(image.planes[0])[: 128 * 4]
    assert (row[:4], row[-1]) == (b"\xff\0\0\xff", 0)


def test_monitors_can_be_chosen_and_may_have_odd_sizes(viewer):
    viewer.begin()
    xrandr = ["xrandr", "--setmonitor"]
    viewer.display.run(*xrandr, "*left", "301/80x360/90+0+0", "screen")
    viewer.display.run(*xrandr, "right", "339/80x201/50+301+33", "none")
    viewer.fill(0x00FF00, 301, 33, 339, 201)
    viewer.fill(0xFFFFFF, 600, 200, 40, 34)
    eventually(lambda: [one.id for one in viewer.worker.event(Screen).monitors] == ["left", "right", "all"])
    viewer.worker.send(Configure(monitor="right", bitrate=20_000_000))
    screen = viewer.worker.event(Screen, monitor="right")
    assert (screen.width, screen.height) == (339, 201)
    viewer.until(lambda: (viewer.last.width, viewer.last.height) == (340, 202))
    assert viewer.shows(0x00FF00, 0, 0)
    assert viewer.shows(0xFFFFFF, 339, 201)
    viewer.worker.send(Move(x=10, y=5000))
    eventually(lambda: ((at := viewer.root.query_pointer()).root_x, at.root_y) == (311, 233))

    for name in ("right", "left"):
        viewer.display.run("xrandr", "--delmonitor", name)
    viewer.until(lambda: viewer.last.width == WIDTH)


def test_the_resolution_may_shrink_and_grow(viewer):
    viewer.begin()
    viewer.display.run("xrandr", "--newmode", "small", "0", *["320"] * 4, *["200"] * 4)
    viewer.display.run("xrandr", "--addmode", "screen", "small")
    for mode, size, colour in (("small", (320, 200), 0xFF0000), (f"{WIDTH}x{HEIGHT}", (WIDTH, HEIGHT), 0x0000FF)):
        viewer.display.run("xrandr", "--output", "screen", "--mode", mode)
        viewer.fill(colour)
        viewer.until(lambda: (viewer.last.width, viewer.last.height) == size and viewer.shows(colour, 319, 199))  # noqa: B023
        assert viewer.shows(colour, size[0] - 1, size[1] - 1)
    assert viewer.worker.event(Screen, width=320).height == 200


def test_a_display_that_cannot_be_used_is_named(tmp_path):
    # A cookie for any host and any display, as a login manager writes it.
    cookie = tmp_path / "cookie"
    cookie.write_bytes(b"\xff\xff\0\0\0\0\0\x12MIT-MAGIC-COOKIE-1\0\x10" + bytes(range(16)))
    with Display((64, 64), depth=16, options=["-auth", cookie]) as shallow:
        workers = {
            "depth 24": Worker(shallow, XAUTHORITY=str(cookie)),
            "Authorization required": Worker(shallow, XAUTHORITY=str(tmp_path / "missing")),
            "no display": Worker(shallow, DISPLAY=""),
        }
        for cause, worker in workers.items():
            assert cause in worker.event(Problem, part="display", fatal=True).detail
            assert worker.process.wait(30) == 1
